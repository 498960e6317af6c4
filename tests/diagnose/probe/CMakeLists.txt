weft_shell_tests(probe LABELS fabric)
weft_shell_tests(why LABELS fabric)
weft_shell_tests(exclusion LABELS fabric)
weft_c_tests(selection LIBRARIES weft_probe weft_diagnostics)
weft_c_tests(release LIBRARIES weft_probe weft_diagnostics LABELS fabric)
weft_shell_tests(absence LABELS fabric)
weft_shell_tests(slurm LABELS stacks TIMEOUT 300)

add_library(test-bad-atomics MODULE bad_atomics.c)
target_include_directories(test-bad-atomics SYSTEM PRIVATE ${LIBFABRIC_INCLUDE_DIRS})
target_link_libraries(test-bad-atomics PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(test-bad-atomics PROPERTIES
  C_VISIBILITY_PRESET default LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test)
