weft_shell_tests(probe LABELS fabric)
weft_shell_tests(why LABELS fabric)
weft_shell_tests(exclusion LABELS fabric)
weft_c_tests(selection LIBRARIES weft_probe weft_diagnostics)
