weft_c_tests(base LIBRARIES weft_diagnostics)
