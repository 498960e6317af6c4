add_executable(transfers transfers.c)
target_link_libraries(transfers PRIVATE weft_base mxl mxl-fabrics)
# bench/overhead/run sets LD_LIBRARY_PATH, which overrides a RUNPATH but not an RPATH.
target_link_options(transfers PRIVATE LINKER:--enable-new-dtags)

add_library(null-provider MODULE null_provider.c)
target_include_directories(null-provider SYSTEM PRIVATE ${LIBFABRIC_INCLUDE_DIRS})
target_link_libraries(null-provider PRIVATE ${CMAKE_DL_LIBS})
# It calls the libfabric that the program has loaded.
target_link_options(null-provider PRIVATE LINKER:-z,undefs LINKER:-z,lazy)

set_target_properties(transfers null-provider PROPERTIES C_VISIBILITY_PRESET default
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
