find_package(OpenSSL 3.0 QUIET)
if(NOT OPENSSL_FOUND)
  message(STATUS "Loopyard: no loopyard::tls, because it needs OpenSSL 3 (libssl-dev)")
  return()
endif()

loopyard_add_protocol(tls DESCRIPTION "TLS"
  SOURCES connection.cpp context.cpp credentials.cpp errors.cpp handler.cpp handler_input.cpp handler_output.cpp pem.cpp
  PRIVATE fmt::fmt OpenSSL::SSL)
