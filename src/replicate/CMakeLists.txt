pkg_check_modules(SODIUM REQUIRED IMPORTED_TARGET libsodium)

add_library(weft_replicate STATIC forwarder.c mirror.c target_info.c transport.c)
target_link_libraries(weft_replicate PUBLIC weft_client PkgConfig::SODIUM)
