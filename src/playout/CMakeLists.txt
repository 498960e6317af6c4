add_library(weft_playout STATIC clip.c input.c output.c pattern.c player.c recorder.c wav.c)
target_link_libraries(weft_playout PUBLIC weft_client)
