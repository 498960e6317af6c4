weft_shell_tests(prefix LABELS once)
weft_shell_tests(manual LABELS once)

weft_shell_tests(packages LABELS packaging TIMEOUT 1800)
weft_shell_tests(sources LABELS packaging TIMEOUT 1800)
weft_shell_tests(shells LABELS packaging)
