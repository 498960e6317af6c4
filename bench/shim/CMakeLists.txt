add_executable(bench-shim-writes writes.c)
target_link_libraries(bench-shim-writes PRIVATE weft_libfabric weft_diagnostics)
set_target_properties(bench-shim-writes PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
