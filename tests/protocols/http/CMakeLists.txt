loopyard_add_tests(http SOURCES request_test.cpp response_test.cpp server_test.cpp
                   LIBRARIES loopyard::http loopyard::testing)

# A sanitizer has an allocator of its own.
if(NOT LOOPYARD_SANITIZE)
  loopyard_add_tests(http-memory SOURCES allocation_test.cpp LIBRARIES loopyard::http loopyard::testing)
endif()

if(NOT TARGET loopyard::websocket)
  return()
endif()
target_sources(http-tests PRIVATE websocket_test.cpp)
target_link_libraries(http-tests PRIVATE loopyard::websocket)

foreach(transport epoll io_uring)
  loopyard_add_python_test(HttpService.ServesRealClients/${transport} http clients_test.py
                           $<TARGET_FILE:loopyard-cli> ${transport})
endforeach()
