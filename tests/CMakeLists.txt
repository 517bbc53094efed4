if(LOOPYARD_BUILD_TESTS)
  find_package(GTest 1.12 CONFIG REQUIRED)

  # What every test program shares: its main, its flags, its precompiled header and the helpers in common/.
  add_library(loopyard-test-base STATIC main.cpp)
  target_include_directories(loopyard-test-base PUBLIC common)
  target_link_libraries(loopyard-test-base PUBLIC GTest::gmock Threads::Threads)
  target_compile_options(loopyard-test-base PUBLIC -O0 -UNDEBUG)
  if(LOOPYARD_UNITY)
    target_precompile_headers(loopyard-test-base PRIVATE
      <algorithm> <atomic> <chrono> <condition_variable> <coroutine> <filesystem> <fstream> <functional> <mutex>
      <random> <span> <thread> <gmock/gmock.h> <gtest/gtest.h>)
  endif()
endif()

# loopyard_add_python_test(NAME LABEL SCRIPT ARGUMENT...) adds a script that exits with 77 if it lacks what it needs.
function(loopyard_add_python_test name label script)
  # The system's own Python comes first, since that is the one that has its packages.
  find_program(LOOPYARD_SYSTEM_PYTHON python3 HINTS /usr/bin)
  if(LOOPYARD_SYSTEM_PYTHON)
    add_test(NAME ${name} COMMAND ${LOOPYARD_SYSTEM_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${ARGN})
    set_tests_properties(${name} PROPERTIES TIMEOUT 120 LABELS ${label} SKIP_RETURN_CODE 77)
  endif()
endfunction()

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
