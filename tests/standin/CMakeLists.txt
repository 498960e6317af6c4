add_library(weft-standin MODULE
  calls.c counter.c domain.c endpoint.c events.c info.c library.c queue.c region.c rules.c
  settings.c usage.c wire.c)
target_include_directories(weft-standin SYSTEM PRIVATE ${LIBFABRIC_INCLUDE_DIRS})
target_link_libraries(weft-standin PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
# Its own calls of fi_version and fi_strerror must find it, even where it is not global.
target_link_options(weft-standin PRIVATE LINKER:-Bsymbolic-functions)
set_target_properties(weft-standin PROPERTIES
  C_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test)
weft_exports(weft-standin standin.map)

# For C tests: standin_use(), and endpoints to test with.
add_library(weft_standin_support STATIC use.c node.c)
target_link_libraries(weft_standin_support PUBLIC weft_libfabric weft_test_support)
target_compile_definitions(weft_standin_support PRIVATE STANDIN_PATH="$<TARGET_FILE:weft-standin>")
add_dependencies(weft_standin_support weft-standin)

weft_c_tests(behaviour LIBRARIES weft_standin_support weft_diagnostics LABELS fabric)
