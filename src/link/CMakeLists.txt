pkg_check_modules(SODIUM REQUIRED IMPORTED_TARGET libsodium)

add_library(weft_link STATIC
  attempt.c backend.c control.c dialer.c handshake.c inbound.c listener.c liveness.c net.c
  outbound.c poller.c redial.c session.c
  direct/common.c direct/copy.c direct/shared.c direct/shared_in.c direct/shared_out.c
  direct/stream.c direct/stream_in.c direct/stream_out.c
  ofi/backend.c ofi/completions.c ofi/endpoint.c ofi/events.c ofi/memory.c ofi/passive.c
  ofi/provider.c ofi/segments.c ofi/shared_cq.c ofi/transfer.c ofi/trylock.c ofi/window.c)
target_link_libraries(weft_link PUBLIC weft_libfabric PkgConfig::SODIUM)
