weft_c_tests(elf LIBRARIES weft_inject weft_diagnostics)

set(toys ${PROJECT_BINARY_DIR}/test/inject-toys)
file(MAKE_DIRECTORY ${toys})
add_custom_command(OUTPUT ${toys}/app COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/build-toys.sh
                   WORKING_DIRECTORY ${toys} DEPENDS build-toys.sh toys.sh)
add_custom_target(test-inject-toys ALL DEPENDS ${toys}/app)

weft_shell_tests(plan)
weft_shell_tests(traps)
weft_shell_tests(apply)
weft_shell_tests(check)
weft_shell_tests(try)
weft_shell_tests(input)
weft_shell_tests(shim)
weft_shell_tests(site)
weft_shell_tests(stack_kinds)
weft_shell_tests(container)

weft_shell_tests(stacks LABELS stacks TIMEOUT 900)
weft_shell_tests(real_shim LABELS stacks)
weft_shell_tests(real_containers LABELS stacks TIMEOUT 900)
weft_shell_tests(loaders LABELS stacks TIMEOUT 900)
