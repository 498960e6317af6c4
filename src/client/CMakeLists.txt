# What the commands share. It uses libmxl and libmxl-fabrics only through their public headers.
pkg_check_modules(UUID REQUIRED IMPORTED_TARGET uuid)

add_library(weft_client STATIC
  ancillary.c audio.c data.c definition.c domain.c event.c event_json.c follower_events.c
  flow.c flow_info.c follower.c follower_grains.c
  follower_samples.c layout.c listing.c lookup.c video.c)
target_link_libraries(weft_client PUBLIC weft_format mxl-fabrics mxl weft_base PkgConfig::UUID m)
