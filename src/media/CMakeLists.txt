# The work behind the media commands. It uses the libraries only through their public headers.
pkg_check_modules(UUID REQUIRED IMPORTED_TARGET uuid)
pkg_check_modules(SODIUM REQUIRED IMPORTED_TARGET libsodium)

add_library(weft_media STATIC
  definition.c domain.c flow.c follower.c format.c layout.c survey.c
  clip.c input.c pattern.c player.c wav.c
  output.c recorder.c
  forwarder.c mirror.c target_info.c transport.c
  demo/demo.c demo/proof.c demo/receiver.c demo/sender.c demo/stage.c)
target_link_libraries(weft_media PUBLIC mxl-fabrics mxl weft_base PkgConfig::UUID PkgConfig::SODIUM m)
add_subdirectory(bench)
