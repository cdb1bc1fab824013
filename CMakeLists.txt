cmake_minimum_required(VERSION 3.25)
project(understudy VERSION 0.1.0 LANGUAGES CXX)

option(UNDERSTUDY_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
set(UNDERSTUDY_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined or thread")

include(tools/cmake/toolchain.cmake)
include(tools/cmake/layers.cmake)

add_subdirectory(protocol)
add_subdirectory(runtime)
add_subdirectory(actors)
add_subdirectory(tools)
if(UNDERSTUDY_TESTS)
  enable_testing()
  add_subdirectory(tools/benchmarks)
  add_subdirectory(tests)
endif()
