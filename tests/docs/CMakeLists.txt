weft_shell_tests(pages LABELS once)
