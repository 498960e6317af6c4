add_executable(mxlbench main.c)
target_link_libraries(mxlbench PRIVATE weft_bench)
# bench/media/compare sets LD_LIBRARY_PATH, which overrides a RUNPATH but not an RPATH.
target_link_options(mxlbench PRIVATE LINKER:--enable-new-dtags)

pkg_check_modules(OPENSSL REQUIRED IMPORTED_TARGET openssl)
add_executable(limits limits.c)
target_link_libraries(limits PRIVATE weft_link weft_diagnostics PkgConfig::OPENSSL)

set_target_properties(mxlbench limits PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
