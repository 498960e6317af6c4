file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(weft ${sources})
target_link_libraries(weft PRIVATE
  weft_relay
  weft_probe
  weft_media
  weft_inject
  mxl
  weft_base
)
add_dependencies(weft weft-shim)
