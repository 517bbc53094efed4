# What is particular to the transports of Linux. The contract that they all share is tested in the folder above.
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  return()
endif()

loopyard_add_tests(system-transports SOURCES io_uring_test.cpp kevent_test.cpp system_test.cpp
                   LIBRARIES loopyard-contract loopyard-kevent ${CMAKE_DL_LIBS} DEPENDS transport-kqueue-emulated)
target_include_directories(system-transports-tests PRIVATE ${PROJECT_SOURCE_DIR}/tests/kit)
target_compile_definitions(system-transports-tests PRIVATE LOOPYARD_LIBRARY_DIR="${PROJECT_BINARY_DIR}/lib")
