loopyard_add_tests(transports SOURCES contract_test.cpp sim_test.cpp LIBRARIES loopyard::contract loopyard::testing)

file(GLOB os_list CONFIGURE_DEPENDS os/CMakeLists.tx[t])
if(os_list)
  add_subdirectory(os)
endif()
