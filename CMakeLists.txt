cmake_minimum_required(VERSION 3.22)
project(weft VERSION 0.2.0 LANGUAGES C)

option(WEFT_WERROR "Treat compiler warnings as errors" OFF)
option(WEFT_TOOLS "Build weft and the shim, not just the MXL libraries" ${PROJECT_IS_TOP_LEVEL})
option(WEFT_TESTS "Build the tests, benchmarks and examples" OFF)
set(WEFT_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

if(WEFT_TESTS AND NOT WEFT_TOOLS)
  message(FATAL_ERROR "WEFT_TESTS needs WEFT_TOOLS")
endif()

include(GNUInstallDirs)
include(cmake/compiler.cmake)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)

include_directories(include src)

# Adds every folder below `folder` that has a CMakeLists.txt.
function(weft_add_parts folder)
  file(GLOB_RECURSE lists CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/CMakeLists.txt)
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH part)
    add_subdirectory(${part})
  endforeach()
endfunction()

if(WEFT_TOOLS)
  weft_add_parts(src)
  add_subdirectory(man)
else()
  foreach(part base libfabric format flow link fabrics)
    add_subdirectory(src/${part})
  endforeach()
endif()
include(cmake/install.cmake)

if(WEFT_TESTS)
  add_subdirectory(examples)
  weft_add_parts(bench)
  enable_testing()
  include(cmake/testing.cmake)
  weft_add_parts(tests)
endif()
