add_library(weft-shim SHARED
  capture.c config.c dlsym.c exports.c lookup.c negotiate.c real.c registry.c trial_cache.c
  trial_main.c trial_spawn.c watch.c
  emulate/addresses.c emulate/answer.c emulate/calls.c emulate/counter.c emulate/domain.c
  emulate/endpoint.c emulate/objects.c emulate/progress.c emulate/queue.c emulate/receiver.c
  emulate/sender.c emulate/wait.c)
target_link_libraries(weft-shim PRIVATE weft_hints weft_trial weft_diagnostics ${CMAKE_DL_LIBS})
# It goes into other people's processes, so it needs libc alone. It is also its own trial program.
target_link_options(weft-shim PRIVATE LINKER:--as-needed LINKER:-z,nodelete LINKER:-e,trial_main)
weft_exports(weft-shim shim.map)

# dlsym must see its caller's return address, so the call that passes it on must be a jump. It is
# also called before a sanitizer has started.
set_source_files_properties(dlsym.c lookup.c PROPERTIES COMPILE_OPTIONS
  "-O2;-foptimize-sibling-calls;-fno-sanitize=all;-fno-builtin")
