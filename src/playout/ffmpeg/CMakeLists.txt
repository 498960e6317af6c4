# The module that links FFmpeg's libraries. Nothing else does, and a build may leave it out.
option(WEFT_FFMPEG "Build the module for clips, if FFmpeg's libraries are there" ON)
if(WEFT_FFMPEG)
  pkg_check_modules(FFMPEG IMPORTED_TARGET
    libavformat>=59.27 libavcodec libavfilter libswresample libavutil)
endif()
if(NOT WEFT_FFMPEG OR NOT FFMPEG_FOUND)
  message(STATUS "Without FFmpeg 5.1 or later, weft plays and records only raw media and WAV")
  return()
endif()

add_library(weft-ffmpeg MODULE
  audio_source.c av.c clip.c colour.c decoder.c demuxer.c encoder.c filters.c muxer.c reader.c
  v210.c video_format.c video_source.c)
set_target_properties(weft-ffmpeg PROPERTIES PREFIX "" OUTPUT_NAME ffmpeg
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/weft)
target_link_libraries(weft-ffmpeg PRIVATE weft_playout PkgConfig::FFMPEG)
# FFmpeg 7.1 deprecates the lists of an encoder's formats, and 5.1 has nothing in their place.
set_source_files_properties(encoder.c PROPERTIES COMPILE_OPTIONS -Wno-deprecated-declarations)
weft_exports(weft-ffmpeg ffmpeg.map)
add_dependencies(weft weft-ffmpeg)
