add_executable(bed bed/main.c bed/processes.c bed/flows.c bed/ends.c bed/faults.c)
target_link_libraries(bed PRIVATE mxl-fabrics weft_fabrics_content)
set_target_properties(bed PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test)

weft_shell_tests(providers LABELS fabric)
weft_shell_tests(faults LABELS fabric)
weft_shell_tests(rdma LABELS rdma TIMEOUT 1800)
weft_shell_tests(soak LABELS soak TIMEOUT 7200)
