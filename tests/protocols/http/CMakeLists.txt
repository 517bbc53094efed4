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

# The system's own Python comes first, since that is the one that has its packages.
find_program(LOOPYARD_SYSTEM_PYTHON python3 HINTS /usr/bin)
if(LOOPYARD_SYSTEM_PYTHON)
  foreach(transport epoll io_uring)
    add_test(NAME HttpService.ServesRealClients/${transport}
             COMMAND ${LOOPYARD_SYSTEM_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/clients_test.py $<TARGET_FILE:loopyard-cli>
                     ${transport})
    set_tests_properties(HttpService.ServesRealClients/${transport} PROPERTIES
                         TIMEOUT 120 LABELS http SKIP_RETURN_CODE 77)
  endforeach()
endif()
