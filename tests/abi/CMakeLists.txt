weft_c_tests(structures)
weft_shell_tests(libraries)
