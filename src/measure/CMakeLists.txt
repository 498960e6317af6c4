# weft_bench calls only the MXL API, so that mxlbench also runs on the MXL SDK's libraries.
add_library(weft_bench STATIC
  bench/cases.c bench/figures.c bench/initiator.c bench/local.c bench/protocol.c bench/payload.c
  bench/sync.c bench/run.c bench/handles.c bench/target.c)
target_link_libraries(weft_bench PUBLIC mxl-fabrics mxl weft_base ${CMAKE_DL_LIBS})
set_source_files_properties(bench/payload.c PROPERTIES COMPILE_OPTIONS -ftree-vectorize)

add_library(weft_measure STATIC
  bench/session.c demo/demo.c demo/payload.c demo/receiver.c demo/sender.c demo/shared.c)
target_link_libraries(weft_measure PUBLIC weft_bench weft_playout weft_replicate)
