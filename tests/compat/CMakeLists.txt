weft_shell_tests(build SETS_UP release TIMEOUT 900)
weft_shell_tests(media NEEDS release LABELS fabric)
weft_shell_tests(injection NEEDS release)
