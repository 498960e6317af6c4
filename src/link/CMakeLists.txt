pkg_check_modules(SODIUM REQUIRED IMPORTED_TARGET libsodium)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(weft_link STATIC ${sources})
target_link_libraries(weft_link PUBLIC weft_libfabric PkgConfig::SODIUM)
