loopyard_add_protocol(framing DESCRIPTION "Framing, idle detection and the PROXY protocol"
  SOURCES connection.cpp delimited.cpp idle.cpp length_field.cpp proxy_protocol.cpp
  PRIVATE fmt::fmt)
