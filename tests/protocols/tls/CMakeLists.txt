if(NOT TARGET loopyard::tls)
  return()
endif()
find_package(OpenSSL 3.0 REQUIRED)

loopyard_add_tests(tls SOURCES command_test.cpp handshake_test.cpp set_up_test.cpp stream_test.cpp
                   LIBRARIES loopyard::tls loopyard::framing loopyard::testing plugin-fixtures OpenSSL::Crypto
                   DEPENDS loopyard-cli)
target_include_directories(tls-tests PRIVATE ${PROJECT_SOURCE_DIR}/tests/cli)
target_compile_definitions(tls-tests PRIVATE LOOPYARD_COMMAND="$<TARGET_FILE:loopyard-cli>")
