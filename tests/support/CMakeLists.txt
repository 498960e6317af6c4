add_library(weft_test_support STATIC test.c)
target_link_libraries(weft_test_support PUBLIC PkgConfig::CMOCKA weft_base)

add_library(weft_test_flows STATIC flows.c)
target_link_libraries(weft_test_flows PUBLIC weft_test_support mxl)

if(WEFT_SANITIZE)
  target_compile_definitions(weft_test_support PRIVATE WEFT_IS_SANITIZED)
endif()

weft_shell_tests(checks LABELS once)
