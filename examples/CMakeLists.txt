# Builds on its own against an installed Weft, and as a part of Weft's build.
cmake_minimum_required(VERSION 3.22)
project(mxl-examples LANGUAGES C)

if(NOT TARGET mxl::mxl)
  find_package(mxl CONFIG REQUIRED)
endif()

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_executable(write-flow write-flow.c)
target_link_libraries(write-flow PRIVATE mxl::mxl)

add_executable(read-flow read-flow.c)
target_link_libraries(read-flow PRIVATE mxl::mxl)

add_executable(send-flow send-flow.c)
target_link_libraries(send-flow PRIVATE mxl::mxl mxl::mxl-fabrics)
