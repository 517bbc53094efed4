# What to build. As part of another project, Loopyard builds only its libraries and plugins, and installs nothing.

option(LOOPYARD_STATIC "Build archives, and link plugins into programs instead of loading them" OFF)

set(is_whole_build OFF)
if(PROJECT_IS_TOP_LEVEL AND NOT LOOPYARD_STATIC)
  set(is_whole_build ON)
endif()
option(LOOPYARD_BUILD_COMMAND "Build the loopyard command" ${is_whole_build})
option(LOOPYARD_BUILD_TESTS "Build the tests" ${is_whole_build})
option(LOOPYARD_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(LOOPYARD_BUILD_BENCH "Build the benchmarks and their peers" OFF)
option(LOOPYARD_INSTALL "Make rules to install Loopyard" ${PROJECT_IS_TOP_LEVEL})
option(LOOPYARD_WERROR "Treat warnings as errors" OFF)
option(LOOPYARD_UNITY "Compile in batches, and tests over a precompiled header" ON)
set(LOOPYARD_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined or thread")

# The tests and the benchmarks run the command.
if(LOOPYARD_BUILD_TESTS OR LOOPYARD_BUILD_BENCH)
  set(LOOPYARD_BUILD_COMMAND ON)
endif()
if(LOOPYARD_STATIC AND LOOPYARD_BUILD_COMMAND)
  message(FATAL_ERROR "The command, the tests and the benchmarks load plugin files, which LOOPYARD_STATIC rules out. "
                      "Use a new build folder, or turn off LOOPYARD_BUILD_COMMAND, LOOPYARD_BUILD_TESTS and "
                      "LOOPYARD_BUILD_BENCH.")
endif()

# CMake has just given Loopyard's version to a parent project that has none.
if(NOT PROJECT_IS_TOP_LEVEL AND parents_version STREQUAL "")
  foreach(part "" _MAJOR _MINOR _PATCH _TWEAK)
    unset(CMAKE_PROJECT_VERSION${part} CACHE)
  endforeach()
endif()
