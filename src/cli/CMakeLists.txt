file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(weft ${sources})
target_link_libraries(weft PRIVATE
  weft_service
  weft_probe
  weft_measure
  weft_inject
  mxl
  weft_base
)
add_dependencies(weft weft-shim)
