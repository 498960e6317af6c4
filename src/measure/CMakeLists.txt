# The benchmark uses only MXL's own calls, so that mxlbench also runs on the MXL SDK's libraries.
add_library(weft_bench STATIC
  bench/cases.c bench/figures.c bench/initiator.c bench/local.c bench/note.c bench/payload.c
  bench/receipts.c bench/run.c bench/side.c bench/target.c)
target_link_libraries(weft_bench PUBLIC mxl-fabrics mxl weft_base ${CMAKE_DL_LIBS})
set_source_files_properties(bench/payload.c PROPERTIES COMPILE_OPTIONS -ftree-vectorize)

add_library(weft_measure STATIC
  bench/pair.c demo/demo.c demo/proof.c demo/receiver.c demo/sender.c demo/stage.c)
target_link_libraries(weft_measure PUBLIC weft_bench weft_playout weft_replicate)
