add_library(weft_flow_checks STATIC checks.c)
target_link_libraries(weft_flow_checks PUBLIC weft_test_flows)

foreach(name arguments definitions event_merging events grains groups layout lifetime limits
             network_grains network_samples samples sets time)
  weft_c_tests(${name} LIBRARIES weft_flow_checks)
endforeach()
weft_c_tests(damage SOURCES ${PROJECT_SOURCE_DIR}/src/cli/faults.c LIBRARIES weft_flow_checks)
weft_c_tests(slices SOURCES ${PROJECT_SOURCE_DIR}/src/flow/slices.c)
weft_c_tests(prompt LIBRARIES weft_flow_checks)

add_library(spy MODULE spy.c)
set_target_properties(spy PROPERTIES
  C_VISIBILITY_PRESET default LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test)
# It is loaded before a sanitizer's runtime is ready.
target_compile_options(spy PRIVATE -fno-sanitize=all)
weft_shell_tests(preloaded)
weft_shell_tests(slot LABELS once)
