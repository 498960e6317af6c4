add_library(weft_test_support STATIC test.c)
target_link_libraries(weft_test_support PUBLIC PkgConfig::CMOCKA weft_base)
