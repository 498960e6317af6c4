weft_shell_tests(media LABELS fabric)
weft_shell_tests(overhead LABELS once)
weft_shell_tests(service LABELS once)
