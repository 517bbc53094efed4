# It reads its own footprint from /proc, and speaks every protocol.
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR NOT TARGET loopyard::tls OR NOT TARGET loopyard::websocket)
  return()
endif()
find_package(OpenSSL 3.0 REQUIRED)

loopyard_add_tests(soak SOURCES callers.cpp conversation.cpp footprint.cpp services.cpp soak_test.cpp venue.cpp
                   LIBRARIES loopyard::framing loopyard::tls loopyard::websocket loopyard::testing plugin-fixtures
                             OpenSSL::Crypto fmt::fmt
                   TIMEOUT 300)
target_include_directories(soak-tests PRIVATE ${PROJECT_SOURCE_DIR}/tests)
if(LOOPYARD_SANITIZE)
  target_compile_definitions(soak-tests PRIVATE LOOPYARD_IS_SANITIZED)
endif()
if(LOOPYARD_SANITIZE MATCHES "undefined")
  target_compile_definitions(soak-tests PRIVATE LOOPYARD_CHECKS_DYNAMIC_TYPES)
endif()
