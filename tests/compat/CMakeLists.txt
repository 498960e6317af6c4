weft_shell_tests(build SETS_UP release TIMEOUT 900 COST 60)
weft_shell_tests(media NEEDS release FABRIC "libfabric|serves|pulls")
weft_shell_tests(injection NEEDS release)
