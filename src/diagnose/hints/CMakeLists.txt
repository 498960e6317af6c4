pkg_check_modules(LIBFABRIC REQUIRED libfabric>=1.17)

add_library(weft_hints STATIC hints.c settings.c)
target_include_directories(weft_hints SYSTEM PUBLIC ${LIBFABRIC_INCLUDE_DIRS})
target_link_libraries(weft_hints PUBLIC weft_base)
