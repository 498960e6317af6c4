pkg_check_modules(UUID REQUIRED IMPORTED_TARGET uuid)

add_library(weft_format STATIC audio.c data.c definition.c event.c format.c video.c)
target_link_libraries(weft_format PUBLIC weft_base PkgConfig::UUID)
