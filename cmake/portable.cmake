# Builds for the older glibc in WEFT_SYSROOT, with every other library linked statically.
# scripts/portable gives this file as CMAKE_PROJECT_INCLUDE, and builds only weft-portable.

# The sysroot has glibc alone. Other libraries' headers are this machine's.
string(APPEND CMAKE_C_FLAGS
  " --sysroot=${WEFT_SYSROOT} -B${WEFT_SYSROOT}/usr/lib64 -idirafter /usr/include")
set(CMAKE_FIND_LIBRARY_SUFFIXES .a)
set(CMAKE_SKIP_RPATH ON)

# A function that the older glibc lacks must fail here, and not on the cluster.
string(APPEND CMAKE_SHARED_LINKER_FLAGS " -Wl,--no-undefined")
add_link_options(-s LINKER:--as-needed)

# What libelf.a needs in turn.
find_library(WEFT_STATIC_NEEDS z REQUIRED)
