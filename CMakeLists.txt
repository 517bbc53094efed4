cmake_minimum_required(VERSION 3.22)
project(loopyard VERSION 0.1.0 DESCRIPTION "A network engine on Netty's threading model" LANGUAGES CXX)

option(LOOPYARD_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(LOOPYARD_BUILD_BENCH "Build the benchmarks and their peers" OFF)
option(LOOPYARD_WERROR "Treat warnings as errors" OFF)
option(LOOPYARD_UNITY "Compile in batches, and tests over a precompiled header" ON)
set(LOOPYARD_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined or thread")

include(GNUInstallDirs)
include(cmake/Toolchain.cmake)
include(cmake/LoopyardAddPlugin.cmake)
include(cmake/Targets.cmake)

find_package(Threads REQUIRED)
find_package(fmt 9 REQUIRED)

# The interfaces alone, which is all that a plugin may use.
add_library(loopyard-headers INTERFACE)
add_library(loopyard::headers ALIAS loopyard-headers)
set_target_properties(loopyard-headers PROPERTIES EXPORT_NAME headers)
target_compile_features(loopyard-headers INTERFACE cxx_std_20)
target_include_directories(loopyard-headers INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
foreach(folder kernel plugins transports)
  target_include_directories(loopyard-headers INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/${folder}/include>)
  install(DIRECTORY ${folder}/include/ TYPE INCLUDE OPTIONAL)
endforeach()

# kernel/ and plugins/ add their sources.
add_library(loopyard SHARED)
add_library(loopyard::loopyard ALIAS loopyard)
target_link_libraries(loopyard PUBLIC loopyard::headers Threads::Threads PRIVATE fmt::fmt)
loopyard_shared_library(loopyard)

file(GLOB folders CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} */CMakeLists.txt)
foreach(folder kernel plugins transports choosers protocols cli tests examples)
  if(${folder}/CMakeLists.txt IN_LIST folders)
    add_subdirectory(${folder})
  endif()
endforeach()
if(LOOPYARD_BUILD_BENCH)
  add_subdirectory(bench)
endif()

include(cmake/Package.cmake)
