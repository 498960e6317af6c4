weft_shell_tests(play)
weft_shell_tests(record)
weft_shell_tests(wav)
weft_shell_tests(ls)
