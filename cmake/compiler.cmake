# Warnings, sanitizers and the rules that every shared library follows.

add_compile_definitions(_GNU_SOURCE WEFT_VERSION="${PROJECT_VERSION}")
add_compile_options(
  -Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2
  -Wwrite-strings -Wundef -Wvla -fno-semantic-interposition
  # Messages are cut to fit on purpose; paths check what snprintf returns.
  $<$<C_COMPILER_ID:GNU>:-Wno-format-truncation>)
if(WEFT_WERROR)
  add_compile_options(-Werror)
endif()
if(WEFT_SANITIZE)
  add_compile_options(-fsanitize=${WEFT_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${WEFT_SANITIZE})
  # TSan does not follow fences. Ours order shared mappings, which it does not compare either.
  add_compile_options($<$<C_COMPILER_ID:GNU>:-Wno-tsan>)
endif()

# Makes a shared library export what its version script lists, and nothing else.
function(weft_exports target map)
  set(map ${CMAKE_CURRENT_SOURCE_DIR}/${map})
  target_link_options(${target} PRIVATE LINKER:--version-script=${map})
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${map})
endfunction()
