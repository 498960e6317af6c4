weft_c_tests(image LIBRARIES weft_inject weft_diagnostics)

weft_shell_tests(plan)
weft_shell_tests(traps)
weft_shell_tests(apply)
weft_shell_tests(check)
weft_shell_tests(try)
weft_shell_tests(input)

weft_shell_tests(stacks LABELS stacks TIMEOUT 900)
weft_shell_tests(loaders LABELS stacks TIMEOUT 900)
