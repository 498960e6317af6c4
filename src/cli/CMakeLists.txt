file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(weft ${sources})
target_link_libraries(weft PRIVATE
  mxl
  weft_base
)
