find_path(LOOPYARD_WSLAY_INCLUDE wslay/wslay.h)
find_library(LOOPYARD_WSLAY_LIBRARY wslay)
find_package(OpenSSL QUIET COMPONENTS Crypto)
if(NOT LOOPYARD_WSLAY_INCLUDE OR NOT LOOPYARD_WSLAY_LIBRARY OR NOT OpenSSL_FOUND)
  message(STATUS "Loopyard: no loopyard::websocket, because it needs wslay and OpenSSL (libwslay-dev and libssl-dev)")
  return()
endif()

loopyard_add_protocol(websocket DESCRIPTION "WebSocket"
  SOURCES handshake.cpp receiver.cpp server_codec.cpp
  PUBLIC loopyard::http PRIVATE Boost::headers ${LOOPYARD_WSLAY_LIBRARY} OpenSSL::Crypto)
target_include_directories(loopyard-websocket SYSTEM PRIVATE ${LOOPYARD_WSLAY_INCLUDE})
target_compile_definitions(loopyard-websocket PRIVATE BOOST_ASIO_HAS_STD_INVOKE_RESULT=1)  # as for HTTP
