add_executable(crowd crowd.c)
target_link_libraries(crowd PRIVATE weft_playout)
set_target_properties(crowd PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
