file(GLOB sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/licenses\\.c$")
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

# The portable build: the commands that need no libmxl, in one file that carries the libraries
# which they load into other programs. scripts/portable builds it for an older glibc.
set(WEFT_LICENSES ${PROJECT_SOURCE_DIR}/LICENSE CACHE FILEPATH "What weft-portable --licenses prints")
pkg_check_modules(UUID REQUIRED IMPORTED_TARGET uuid)
list(FILTER sources INCLUDE REGEX "/(main|cli|flags|(probe|why|run|inject)(_[a-z_]+)?)\\.c$")
add_executable(weft-portable EXCLUDE_FROM_ALL ${sources} licenses.c ../base/libdir_carried.c)
target_compile_definitions(weft-portable PRIVATE WEFT_PORTABLE WEFT_LICENSES="${WEFT_LICENSES}")
target_link_libraries(weft-portable PRIVATE
  weft_probe weft_inject weft_diagnostics PkgConfig::UUID m
  ${WEFT_STATIC_NEEDS})
set_target_properties(weft-portable PROPERTIES
  OUTPUT_NAME weft RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/portable)

set(lib ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
add_dependencies(weft-portable weft-shim weft-inject-audit weft-inject-witness)
set_source_files_properties(../base/libdir_carried.c PROPERTIES COMPILE_OPTIONS -Wa,-I${lib}
  OBJECT_DEPENDS "${lib}/libweft-shim.so;${lib}/weft/inject-audit.so;${lib}/weft/inject-witness.so")
set_source_files_properties(licenses.c PROPERTIES OBJECT_DEPENDS ${WEFT_LICENSES})
