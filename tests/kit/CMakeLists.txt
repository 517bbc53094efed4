# The checks that `loopyard verify` and the tests share. They need no test framework, and nothing of the kernel.
file(GLOB contract_sources CONFIGURE_DEPENDS contract/*.cpp)
add_library(loopyard-contract STATIC ${contract_sources})
loopyard_publish(loopyard-contract contract "The checks that every plugin must pass")
set_target_properties(loopyard-contract PROPERTIES
  POSITION_INDEPENDENT_CODE ON UNITY_BUILD ${LOOPYARD_UNITY} UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(loopyard-contract PRIVATE -O1)
loopyard_public_headers(loopyard-contract PUBLIC tests/kit/include)
target_link_libraries(loopyard-contract PUBLIC loopyard::headers Threads::Threads)

# Static, so that it uses the GoogleTest of the program that links it.
if(NOT TARGET GTest::gtest)
  find_package(GTest 1.12 CONFIG QUIET)
endif()
if(TARGET GTest::gtest)
  file(GLOB testing_sources CONFIGURE_DEPENDS testing/*.cpp)
  add_library(loopyard-testing STATIC ${testing_sources})
  loopyard_publish(loopyard-testing testing "The test kit")
  set_target_properties(loopyard-testing PROPERTIES
    POSITION_INDEPENDENT_CODE ON UNITY_BUILD ${LOOPYARD_UNITY} UNITY_BUILD_BATCH_SIZE 0)
  target_compile_options(loopyard-testing PRIVATE -O1)
  loopyard_public_headers(loopyard-testing PUBLIC tests/kit/include)
  target_link_libraries(loopyard-testing PUBLIC loopyard::loopyard GTest::gtest PRIVATE ${CMAKE_DL_LIBS})
  add_dependencies(loopyard-testing loopyard-plugins)
  if(LOOPYARD_STATIC)
    loopyard_link_plugins(loopyard-testing TRANSPORTS sim)
  endif()
else()
  message(STATUS "Loopyard: no loopyard::testing, because it needs GoogleTest 1.12 (libgtest-dev)")
endif()

if(TARGET loopyard-testing AND NOT LOOPYARD_STATIC)
  add_subdirectory(kevent)
endif()
