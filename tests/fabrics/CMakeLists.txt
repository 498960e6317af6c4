# Formats are written as {V210, 1920, 1080}, with the rest left to their defaults.
add_compile_options(-Wno-missing-field-initializers)

add_library(weft_fabrics_content STATIC content.c queues.c script.c)
target_link_libraries(weft_fabrics_content PUBLIC mxl-fabrics mxl weft_base)

add_library(weft_fabrics_fixture STATIC fixture.c)
target_link_libraries(weft_fabrics_fixture PUBLIC mxl-fabrics weft_fabrics_content weft_test_support)

foreach(name api transfers integrity healing waiting allocation sdk_protocol)
  weft_c_tests(${name} LIBRARIES weft_fabrics_fixture weft_link weft_standin_support LABELS fabric)
endforeach()
weft_c_tests(info LIBRARIES weft_fabrics_fixture)
weft_c_tests(forgetting LIBRARIES weft_fabrics_fixture uuid)
weft_c_tests(version1 LIBRARIES weft_fabrics_fixture weft_link)
weft_c_tests(protocol LIBRARIES weft_fabrics_fixture weft_protocol weft_link)
weft_c_tests(uncommitted LIBRARIES weft_fabrics_fixture LABELS fabric)
weft_c_tests(events LIBRARIES weft_fabrics_fixture weft_test_flows LABELS fabric)
weft_c_tests(late LIBRARIES weft_fabrics_fixture LABELS fabric)
weft_c_tests(shortage LIBRARIES weft_fabrics_fixture LABELS fabric)

# The simulation has the real route, over a dialer of its own.
set(route_sources info.c report.c route.c route_lane.c sdk/sender.c sdk/writer.c)
list(TRANSFORM route_sources PREPEND ${PROJECT_SOURCE_DIR}/src/fabrics/)
weft_c_tests(simulation
  SOURCES sim/dialer.c sim/hop.c sim/host.c sim/media.c sim/mirror.c sim/oracle.c sim/readers.c
          sim/source.c ${route_sources}
  LIBRARIES weft_fabrics_content weft_protocol weft_link)
weft_c_tests(path_simulation
  SOURCES sim/dialer.c sim/host.c sim/media.c sim/oracle.c sim/paths.c ${route_sources}
  LIBRARIES weft_fabrics_content weft_protocol weft_link)
set_source_files_properties(sim/media.c PROPERTIES COMPILE_OPTIONS -O3)

weft_c_tests(selecting LIBRARIES weft_protocol)
weft_c_tests(event_simulation SOURCES script.c LIBRARIES weft_protocol weft_test_flows)
target_compile_definitions(test-fabrics-event_simulation PRIVATE SCRIPT_MESSAGE_MAX=8192)
