add_library(weft_playout STATIC
  capture.c container.c event_player.c input.c module.c output.c pattern.c player.c raw_sink.c raw_source.c
  recorder.c wav.c)
target_link_libraries(weft_playout PUBLIC weft_client ${CMAKE_DL_LIBS})
