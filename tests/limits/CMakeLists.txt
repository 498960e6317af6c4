# Each stated limit, at it and past it, under a cap on memory and time. A few are tried beside the
# other tests of their part, which call test_cap() or `cap` too.
add_compile_options(-Wno-missing-field-initializers)

weft_c_tests(fabrics LIBRARIES weft_fabrics_fixture)
weft_c_tests(elf LIBRARIES weft_inject weft_diagnostics)
weft_shell_tests(commands)
weft_shell_tests(service)
weft_shell_tests(largest LABELS soak TIMEOUT 900)

# These would make the soaks beside them miss their deadlines.
get_property(cases DIRECTORY PROPERTY TESTS)
list(FILTER cases INCLUDE REGEX ^limits/largest/)
set_tests_properties(${cases} PROPERTIES RUN_SERIAL ON)
