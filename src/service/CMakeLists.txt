# The HTTP service. It needs only the headers of libcurl, libmicrohttpd and Avahi: see libraries.h.
pkg_check_modules(CURL REQUIRED libcurl>=7.67)
pkg_check_modules(MHD REQUIRED libmicrohttpd>=0.9.74)
pkg_check_modules(AVAHI REQUIRED avahi-client)
pkg_check_modules(JPEG REQUIRED IMPORTED_TARGET libjpeg)

file(GLOB sources CONFIGURE_DEPENDS *.c nmos/*.c)
add_library(weft_service STATIC ${sources})
target_include_directories(weft_service SYSTEM PUBLIC ${CURL_INCLUDE_DIRS} ${MHD_INCLUDE_DIRS}
  ${AVAHI_INCLUDE_DIRS})
target_link_libraries(weft_service PUBLIC weft_replicate PkgConfig::JPEG resolv ${CMAKE_DL_LIBS})

file(GLOB_RECURSE page_files CONFIGURE_DEPENDS page/*)
set(page_modules ${page_files})
list(FILTER page_modules INCLUDE REGEX "/page/js/[a-z_]+\\.js$")
list(TRANSFORM page_modules REPLACE "^.*/([a-z_]+)\\.js$" "MODULE(\\1)")
list(JOIN page_modules " " page_modules)
set_source_files_properties(page_files.c PROPERTIES
  COMPILE_DEFINITIONS
    "WEFT_PAGE_FOLDER=\"${CMAKE_CURRENT_SOURCE_DIR}/page\";WEFT_PAGE_MODULES=${page_modules}"
  OBJECT_DEPENDS "${page_files}")
set_source_files_properties(routes.c PROPERTIES
  COMPILE_DEFINITIONS "WEFT_OPENAPI=\"${CMAKE_CURRENT_SOURCE_DIR}/openapi.json\""
  OBJECT_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/openapi.json)
