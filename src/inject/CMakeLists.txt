pkg_check_modules(LIBELF REQUIRED IMPORTED_TARGET libelf)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/helpers/[^/]*$")
add_library(weft_inject STATIC ${sources})
target_link_libraries(weft_inject PUBLIC weft_base PkgConfig::LIBELF)

# These two are loaded into a stack's programs, whose libc may be older than ours. So they link
# to no libc and no sanitizer, and the compiler may add no calls of its own.
set(helpers audit witness)
set(helper_sources audit.c preload_probe.c)
foreach(helper source IN ZIP_LISTS helpers helper_sources)
  set(target weft-inject-${helper})
  add_library(${target} MODULE helpers/${source})
  set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME inject-${helper}
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/weft)
  target_compile_options(${target} PRIVATE
    -ffreestanding -fno-sanitize=all -fno-stack-protector -U_FORTIFY_SOURCE)
  target_link_options(${target} PRIVATE -nostdlib -fno-sanitize=all)
  add_dependencies(weft_inject ${target})
endforeach()

target_sources(weft-inject-witness PRIVATE helpers/transports.c)
target_include_directories(weft-inject-witness SYSTEM PRIVATE ${LIBFABRIC_INCLUDE_DIRS})
target_link_options(weft-inject-audit PRIVATE LINKER:-z,defs)
weft_exports(weft-inject-audit helpers/audit.map)
