# The work behind the media commands. It uses the libraries only through their public headers.
pkg_check_modules(UUID REQUIRED IMPORTED_TARGET uuid)

add_library(weft_media STATIC
  clip.c definition.c domain.c flow.c follower.c format.c input.c output.c pattern.c player.c
  recorder.c wav.c)
target_link_libraries(weft_media PUBLIC mxl weft_base PkgConfig::UUID m)
