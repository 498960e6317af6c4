# Apart from weft_media, which needs names that only Weft's libraries have.
add_library(weft_bench STATIC
  cases.c figures.c initiator.c local.c note.c payload.c receipts.c run.c side.c target.c)
target_link_libraries(weft_bench PUBLIC mxl-fabrics mxl weft_base ${CMAKE_DL_LIBS})

target_sources(weft_media PRIVATE pair.c)
target_link_libraries(weft_media PUBLIC weft_bench)
set_source_files_properties(payload.c PROPERTIES COMPILE_OPTIONS -ftree-vectorize)
