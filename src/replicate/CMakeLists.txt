# The replication engine. It knows nothing of HTTP: src/service carries its messages.
pkg_check_modules(SODIUM REQUIRED IMPORTED_TARGET libsodium)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(weft_replicate STATIC ${sources})
target_link_libraries(weft_replicate PUBLIC weft_client PkgConfig::SODIUM)
