# Those with an outside dependency build only where it is found.
foreach(protocol admin framing http tls websocket)
  add_subdirectory(${protocol})
endforeach()
