weft_shell_tests(media LABELS fabric)
