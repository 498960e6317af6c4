weft_c_tests(base LIBRARIES weft_diagnostics)
weft_c_tests(pages LIBRARIES weft_base)
