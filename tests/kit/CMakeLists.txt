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

file(GLOB kevent_list CONFIGURE_DEPENDS kevent/CMakeLists.tx[t])
if(kevent_list)
  add_subdirectory(kevent)
endif()
