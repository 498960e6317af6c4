# libfabric is loaded on first use, so only its headers are needed here.
pkg_check_modules(LIBFABRIC REQUIRED libfabric>=1.17)

add_library(weft_libfabric STATIC library.c)
target_include_directories(weft_libfabric SYSTEM PUBLIC ${LIBFABRIC_INCLUDE_DIRS})
target_link_libraries(weft_libfabric PUBLIC weft_base ${CMAKE_DL_LIBS})
