# Weft's protocol does no I/O, and the simulation links it without the rest.
add_library(weft_protocol STATIC
  geometry.c inbox.c outbox.c weft/event_messages.c weft/event_receiver.c weft/event_sender.c
  weft/merger.c weft/messages.c weft/receiver.c weft/receiver_path.c weft/selector.c
  weft/sender.c weft/spread.c)
target_link_libraries(weft_protocol PUBLIC mxl weft_format)

pkg_check_modules(UUID REQUIRED IMPORTED_TARGET uuid)
add_library(mxl-fabrics SHARED
  endpoints.c identity.c info.c initiator.c instance.c interfaces.c lane_in.c lane_out.c paths.c
  report.c route.c route_lane.c settings.c target.c
  sdk/receiver.c sdk/regions.c sdk/sender.c sdk/writer.c)
add_library(mxl::mxl-fabrics ALIAS mxl-fabrics)
target_link_libraries(mxl-fabrics PUBLIC mxl PRIVATE weft_protocol weft_link PkgConfig::UUID)
set_target_properties(mxl-fabrics PROPERTIES SOVERSION 1)
weft_exports(mxl-fabrics libmxl-fabrics.map)
