pkg_check_modules(SODIUM REQUIRED IMPORTED_TARGET libsodium)
# OpenSSL is loaded on first use, so only its headers are needed here.
pkg_check_modules(LIBSSL REQUIRED libssl>=3.0)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(weft_link STATIC ${sources})
target_link_libraries(weft_link PUBLIC weft_libfabric PkgConfig::SODIUM)
target_include_directories(weft_link SYSTEM PRIVATE ${LIBSSL_INCLUDE_DIRS})
