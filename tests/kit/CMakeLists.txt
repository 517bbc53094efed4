# The checks that `loopyard verify` and the tests share. They need no test framework, and nothing of the kernel.
file(GLOB contract_sources CONFIGURE_DEPENDS contract/*.cpp)
add_library(loopyard-contract STATIC ${contract_sources})
add_library(loopyard::contract ALIAS loopyard-contract)
set_target_properties(loopyard-contract PROPERTIES
  EXPORT_NAME contract POSITION_INDEPENDENT_CODE ON UNITY_BUILD ${LOOPYARD_UNITY} UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(loopyard-contract PRIVATE -O1)
target_include_directories(loopyard-contract PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(loopyard-contract PUBLIC loopyard::headers Threads::Threads)
install(TARGETS loopyard-contract EXPORT loopyard-targets)
install(DIRECTORY include/ TYPE INCLUDE)

# Static, so that it uses the GoogleTest of the program that links it.
find_package(GTest 1.12 CONFIG QUIET)
if(GTest_FOUND)
  file(GLOB testing_sources CONFIGURE_DEPENDS testing/*.cpp)
  add_library(loopyard-testing STATIC ${testing_sources})
  add_library(loopyard::testing ALIAS loopyard-testing)
  set_target_properties(loopyard-testing PROPERTIES
    EXPORT_NAME testing POSITION_INDEPENDENT_CODE ON UNITY_BUILD ${LOOPYARD_UNITY} UNITY_BUILD_BATCH_SIZE 0)
  target_compile_options(loopyard-testing PRIVATE -O1)
  target_include_directories(loopyard-testing PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
  target_link_libraries(loopyard-testing PUBLIC loopyard::loopyard GTest::gtest PRIVATE ${CMAKE_DL_LIBS})
  add_dependencies(loopyard-testing loopyard-plugins)
  install(TARGETS loopyard-testing EXPORT loopyard-targets)
else()
  message(STATUS "loopyard::testing is left out: it needs GoogleTest 1.12 (libgtest-dev)")
endif()

file(GLOB kevent_list CONFIGURE_DEPENDS kevent/CMakeLists.tx[t])
if(kevent_list)
  add_subdirectory(kevent)
endif()
