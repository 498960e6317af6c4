# Helpers with no state, which every binary may have a copy of.
add_library(weft_base STATIC
  address.c child.c file.c frame.c imports.c json.c libdir.c oob.c pages.c random.c
  scheduling.c text.c tree.c)
target_link_libraries(weft_base PUBLIC PkgConfig::JANSSON Threads::Threads ${CMAKE_DL_LIBS})

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_source_files_properties(libdir.c PROPERTIES
  COMPILE_DEFINITIONS WEFT_BINDIR_TO_LIBDIR="${bin_to_lib}")

# The last error, the log and the list of guards. A process needs just one of each, so libmxl holds
# them for all that link it, and only binaries without libmxl link this.
add_library(weft_diagnostics OBJECT error.c guard.c log.c)
target_link_libraries(weft_diagnostics PUBLIC weft_base)
