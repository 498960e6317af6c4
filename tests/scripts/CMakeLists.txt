weft_shell_tests(includes LABELS once)
