weft_shell_tests(pages LABELS once)
weft_shell_tests(tutorial LABELS once TIMEOUT 300)
