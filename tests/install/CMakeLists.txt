weft_shell_tests(prefix LABELS once)
weft_shell_tests(manual LABELS once)
weft_shell_tests(readme LABELS once TIMEOUT 900)

add_custom_target(test-install-portable ALL DEPENDS weft-portable)
weft_shell_tests(portable LABELS once)

weft_shell_tests(old_glibc LABELS packaging TIMEOUT 900)
get_property(cases DIRECTORY PROPERTY TESTS)
list(FILTER cases INCLUDE REGEX ^install/old_glibc/)
set_tests_properties(${cases} PROPERTIES FIXTURES_REQUIRED portable)
add_test(NAME install/old_glibc/it_builds
         COMMAND ${PROJECT_SOURCE_DIR}/scripts/portable ${PROJECT_BINARY_DIR}/test/portable)
set_tests_properties(install/old_glibc/it_builds PROPERTIES
  FIXTURES_SETUP portable LABELS packaging TIMEOUT 1800)

weft_shell_tests(packages LABELS packaging TIMEOUT 1800)
get_property(cases DIRECTORY PROPERTY TESTS)
list(FILTER cases INCLUDE REGEX ^install/packages/)
set_tests_properties(${cases} PROPERTIES FIXTURES_REQUIRED debs)
add_test(NAME install/packages/they_build
         COMMAND ${PROJECT_SOURCE_DIR}/scripts/package ${PROJECT_BINARY_DIR}/test/debs)
set_tests_properties(install/packages/they_build PROPERTIES
  FIXTURES_SETUP debs LABELS packaging TIMEOUT 1800)

weft_shell_tests(sources LABELS packaging TIMEOUT 1800)
weft_shell_tests(shells LABELS packaging)
weft_shell_tests(image LABELS packaging TIMEOUT 3600)

# One at a time, since the first to run installs the tools.
weft_shell_tests(kubernetes LABELS packaging TIMEOUT 1800)
get_property(cases DIRECTORY PROPERTY TESTS)
list(FILTER cases INCLUDE REGEX ^install/kubernetes/)
set_tests_properties(${cases} PROPERTIES RESOURCE_LOCK kubernetes)
