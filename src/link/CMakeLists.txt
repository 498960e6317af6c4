# libfabric is loaded on first use, so only its headers are needed here.
pkg_check_modules(LIBFABRIC REQUIRED libfabric>=1.17)

add_library(weft_ofi STATIC ofi/library.c)
target_include_directories(weft_ofi SYSTEM PUBLIC ${LIBFABRIC_INCLUDE_DIRS})
target_link_libraries(weft_ofi PUBLIC weft_base ${CMAKE_DL_LIBS})

pkg_check_modules(SODIUM REQUIRED IMPORTED_TARGET libsodium)

add_library(weft_link STATIC
  attempt.c dialer.c handshake.c inbound.c line.c listener.c net.c outbound.c poller.c redial.c
  session.c
  direct/common.c direct/copy.c direct/shared.c direct/shared_in.c direct/shared_out.c
  direct/stream_in.c direct/stream_out.c
  ofi/completions.c ofi/endpoint.c ofi/events.c ofi/gate.c ofi/hub.c ofi/landing.c ofi/memory.c
  ofi/provider.c ofi/segments.c ofi/transfer.c ofi/turn.c)
target_link_libraries(weft_link PUBLIC weft_ofi PkgConfig::SODIUM)
