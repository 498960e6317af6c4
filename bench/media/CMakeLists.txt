add_executable(mxlbench initiator.c local.c main.c payload.c run.c side.c target.c)
target_link_libraries(mxlbench PRIVATE mxl-fabrics mxl weft_base ${CMAKE_DL_LIBS})
# bench/media/compare chooses the libraries by LD_LIBRARY_PATH, which only a RUNPATH yields to.
target_link_options(mxlbench PRIVATE LINKER:--enable-new-dtags)

add_executable(limits limits.c)
target_link_libraries(limits PRIVATE weft_base)

set_target_properties(mxlbench limits PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
