find_package(OpenSSL 3.0 QUIET)
if(NOT OPENSSL_FOUND)
  message(STATUS "Without loopyard::tls: it needs OpenSSL 3 (libssl-dev)")
  return()
endif()

add_library(loopyard-tls SHARED connection.cpp context.cpp credentials.cpp errors.cpp handler.cpp handler_input.cpp
                                handler_output.cpp pem.cpp)
add_library(loopyard::tls ALIAS loopyard-tls)
set_target_properties(loopyard-tls PROPERTIES EXPORT_NAME tls UNITY_BUILD ${LOOPYARD_UNITY})
target_include_directories(loopyard-tls PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/protocols/include>)
target_link_libraries(loopyard-tls PUBLIC loopyard::loopyard PRIVATE fmt::fmt OpenSSL::SSL)
loopyard_shared_library(loopyard-tls)
install(TARGETS loopyard-tls EXPORT loopyard-targets)
