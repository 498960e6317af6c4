# What the probe shares with the shim: the trials, and the hints of fi_getinfo as text.
add_library(weft_trial STATIC
  hints.c trial/channel.c trial/child.c trial/setup.c trial/side.c trial/transfer.c trial/trial.c)
target_include_directories(weft_trial SYSTEM PUBLIC ${LIBFABRIC_INCLUDE_DIRS})
target_link_libraries(weft_trial PUBLIC weft_base)

add_library(weft-shim SHARED
  capture.c config.c examiner.c exports.c findings.c lookup.c negotiate.c real.c
  emulate/addresses.c emulate/answer.c emulate/calls.c emulate/counter.c emulate/domain.c
  emulate/endpoint.c emulate/progress.c emulate/queue.c emulate/receiver.c emulate/sender.c
  emulate/wait.c)
target_link_libraries(weft-shim PRIVATE weft_trial weft_diagnostics ${CMAKE_DL_LIBS})
# It goes into other people's processes, so it needs libc alone. It is also its own trial program.
target_link_options(weft-shim PRIVATE LINKER:--as-needed LINKER:-z,nodelete LINKER:-e,examiner_main)
weft_exports(weft-shim shim.map)

# dlsym must see its caller's return address, so the call that passes it on must be a jump.
set_source_files_properties(lookup.c PROPERTIES COMPILE_OPTIONS
  "-O2;-foptimize-sibling-calls;-fno-sanitize=all;-fno-builtin")

install(TARGETS weft-shim)
