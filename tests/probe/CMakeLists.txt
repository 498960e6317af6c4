weft_shell_tests(probe LABELS fabric)
weft_shell_tests(why LABELS fabric)
weft_shell_tests(exclusion LABELS fabric)
