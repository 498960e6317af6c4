add_library(weft_probe STATIC
  absence.c compare.c discovery.c job.c launcher.c nics.c pair.c pmi.c pmix.c preload.c probe.c
  remedy.c report.c survey.c table.c
  why/capture.c why/cause.c why/ledger.c why/names.c why/outcome.c why/output.c why/record.c
  why/replay.c why/search.c why/summary.c)
target_link_libraries(weft_probe PUBLIC weft_hints weft_trial weft_libfabric)

# PMIx is loaded only under a launcher, so only its headers are needed here.
pkg_check_modules(PMIX QUIET pmix)
if(PMIX_FOUND)
  target_include_directories(weft_probe SYSTEM PRIVATE ${PMIX_INCLUDE_DIRS})
  target_compile_definitions(weft_probe PRIVATE WEFT_PMIX_LIBDIR="${PMIX_LIBDIR}")
endif()
