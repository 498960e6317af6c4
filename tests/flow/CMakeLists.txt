add_library(weft_flow_checks STATIC checks.c)
target_link_libraries(weft_flow_checks PUBLIC weft_test_flows)

foreach(name arguments definitions grains groups layout lifetime limits network samples sets time)
  weft_c_tests(${name} LIBRARIES weft_flow_checks)
endforeach()
