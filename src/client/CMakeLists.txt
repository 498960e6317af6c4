# What the commands share as users of the two libraries, which it calls by their public headers.
pkg_check_modules(UUID REQUIRED IMPORTED_TARGET uuid)

add_library(weft_client STATIC definition.c domain.c flow.c follower.c format.c layout.c survey.c)
target_link_libraries(weft_client PUBLIC mxl-fabrics mxl weft_base PkgConfig::UUID m)
