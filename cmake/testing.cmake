# Registers each test case with CTest, so that each runs in a process of its own and is counted.

pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# Tests keep the usual warnings; the strict ones about conversions are for the source.
add_compile_options(-Wno-conversion -Wno-sign-conversion -Wno-unused-parameter)
include_directories(${PROJECT_SOURCE_DIR}/tests)

# It also reads the caller's arg_SETS_UP, arg_NEEDS, arg_FABRIC and arg_COST.
function(weft_add_cases file prefix pattern labels timeout)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(RELATIVE_PATH part ${PROJECT_SOURCE_DIR}/tests ${CMAKE_CURRENT_SOURCE_DIR})
  file(READ ${file} text)
  string(REGEX MATCHALL "${pattern}" matches "${text}")
  if(NOT matches)
    message(FATAL_ERROR "${file} holds no test case")
  endif()
  if(NOT timeout)
    set(timeout 120)
  endif()
  foreach(match IN LISTS matches)
    string(REGEX REPLACE "${pattern}" "\\1" case "${match}")
    set(name ${part}/${prefix}/${case})
    add_test(NAME ${name} COMMAND ${ARGN} ${case})
    set_tests_properties(${name} PROPERTIES
      LABELS "${labels}" TIMEOUT ${timeout} SKIP_RETURN_CODE 77
      FIXTURES_SETUP "${arg_SETS_UP}" FIXTURES_REQUIRED "${arg_NEEDS}"
      ENVIRONMENT "WEFT_BUILD=${PROJECT_BINARY_DIR};WEFT_SOURCE=${PROJECT_SOURCE_DIR}")
    if(arg_FABRIC AND case MATCHES "${arg_FABRIC}")
      set_property(TEST ${name} APPEND PROPERTY LABELS fabric)
    endif()
    if(arg_COST)
      set_property(TEST ${name} PROPERTY COST ${arg_COST})
    endif()
  endforeach()
endfunction()

# weft_c_tests(NAME [SOURCES ...] [LIBRARIES ...] [LABELS ...] [TIMEOUT seconds])
# builds NAME.c, whose cases are its functions `static void test_...(void **state)`. They have
# the label `unit`, and in a cross build they run under CMAKE_CROSSCOMPILING_EMULATOR.
function(weft_c_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" TIMEOUT "SOURCES;LIBRARIES;LABELS")
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME part)
  set(target test-${part}-${name})
  add_executable(${target} ${name}.c ${arg_SOURCES})
  target_link_libraries(${target} PRIVATE ${arg_LIBRARIES} weft_test_support)
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test)
  weft_add_cases(${CMAKE_CURRENT_SOURCE_DIR}/${name}.c ${name} "static void test_([a-z0-9_]+)\\("
                 "unit;${arg_LABELS}" "${arg_TIMEOUT}" ${target})
endfunction()

# weft_shell_tests(NAME [LABELS ...] [TIMEOUT seconds] [SETS_UP fixture] [NEEDS fixture]
#                  [FABRIC regex] [COST seconds])
# runs NAME.sh, whose cases are its functions `test_...()`. CTest runs the cases that set up a
# fixture before any case that needs it. The cases that match FABRIC also get the label `fabric`.
# COST is how long the longest case takes; CTest starts the costliest first.
function(weft_shell_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "TIMEOUT;SETS_UP;NEEDS;FABRIC;COST" LABELS)
  set(file ${CMAKE_CURRENT_SOURCE_DIR}/${name}.sh)
  weft_add_cases(${file} ${name} "\ntest_([a-z0-9_]+)\\(\\)" "${arg_LABELS}" "${arg_TIMEOUT}"
                 bash ${file})
endfunction()
