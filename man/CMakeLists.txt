# The man pages are made from `weft --help` and from the public headers, so they cannot go stale.
file(GLOB headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/*/*.h)
set(generate ${CMAKE_CURRENT_SOURCE_DIR}/generate ${PROJECT_VERSION})

add_custom_command(OUTPUT man3/mxl-mxl.h.3
  COMMAND rm -rf man3
  COMMAND ${generate} headers ${headers}
  DEPENDS generate roff.awk header.awk ${headers} VERBATIM)
add_custom_target(weft-man ALL DEPENDS man3/mxl-mxl.h.3)

if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
  message(STATUS "The commands get no man pages: that takes CMAKE_CROSSCOMPILING_EMULATOR")
elseif(NOT WEFT_SANITIZE)
  add_custom_command(OUTPUT man1/weft.1
    COMMAND rm -rf man1
    COMMAND ${generate} commands ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:weft>
    DEPENDS generate roff.awk command.awk weft.1.in weft VERBATIM)
  target_sources(weft-man PRIVATE man1/weft.1)
endif()
