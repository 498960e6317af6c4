# libfabric is loaded on first use, so only its headers are needed here.
pkg_check_modules(LIBFABRIC REQUIRED libfabric>=1.17)

add_library(weft_ofi STATIC ofi/library.c)
target_include_directories(weft_ofi SYSTEM PUBLIC ${LIBFABRIC_INCLUDE_DIRS})
target_link_libraries(weft_ofi PUBLIC weft_base ${CMAKE_DL_LIBS})
