if(LOOPYARD_BUILD_TESTS)
  find_package(GTest 1.12 CONFIG REQUIRED)

  # What every test program shares: its main, its flags and its precompiled header.
  add_library(loopyard-test-base STATIC main.cpp)
  target_link_libraries(loopyard-test-base PUBLIC GTest::gmock Threads::Threads)
  target_compile_options(loopyard-test-base PUBLIC -O0 -UNDEBUG)
  if(LOOPYARD_UNITY)
    target_precompile_headers(loopyard-test-base PRIVATE
      <algorithm> <atomic> <chrono> <condition_variable> <coroutine> <filesystem> <fstream> <functional> <mutex>
      <random> <span> <thread> <gmock/gmock.h> <gtest/gtest.h>)
  endif()
endif()

# The kit is installed, and `loopyard verify` runs its checks, so it is built even when the tests are not.
file(GLOB folders CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt)
list(TRANSFORM folders REPLACE "/CMakeLists.txt$" "")
if(kit IN_LIST folders)
  list(REMOVE_ITEM folders kit)
  add_subdirectory(kit)
endif()
if(LOOPYARD_BUILD_TESTS)
  foreach(folder IN LISTS folders)
    add_subdirectory(${folder})
  endforeach()
endif()
