# Linked with the shim, as a program is under `weft inject`; `weft run` is tested in loading.sh.
weft_c_tests(emulation LIBRARIES weft_standin_support weft_diagnostics -Wl,--no-as-needed weft-shim
             LABELS fabric)
weft_c_tests(providers LIBRARIES weft_standin_support weft_diagnostics -Wl,--no-as-needed weft-shim
             LABELS fabric)

# A program that knows nothing of Weft. It opens libfabric itself, and looks up its functions.
add_executable(test-shim-opener opener.c)
target_include_directories(test-shim-opener SYSTEM PRIVATE ${LIBFABRIC_INCLUDE_DIRS})
target_link_libraries(test-shim-opener PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(test-shim-opener PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test)

weft_shell_tests(loading LABELS fabric)
weft_shell_tests(trial LABELS fabric)
