# inline_hash(TAG HTML OUTPUT) gives the SHA-256 of what is inside an element, in base 64, as a security policy names it.
function(inline_hash tag html output)
  string(REGEX MATCH "<${tag}>(.*)</${tag}>" element "${html}")
  string(SHA256 hex "${CMAKE_MATCH_1}")
  set(alphabet ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/)
  set(letters "")
  foreach(bit RANGE 0 255 6)
    math(EXPR digit "${bit} / 4")
    string(SUBSTRING "${hex}0" ${digit} 2 pair)
    math(EXPR value "(0x${pair} >> (2 - ${bit} % 4)) & 63")
    string(SUBSTRING ${alphabet} ${value} 1 letter)
    string(APPEND letters ${letter})
  endforeach()
  set(${output} "sha256-${letters}=" PARENT_SCOPE)
endfunction()

file(READ page.html page)
inline_hash(style "${page}" style_hash)
inline_hash(script "${page}" script_hash)
configure_file(page.cpp.in page.cpp @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page.html)

loopyard_add_protocol(admin DESCRIPTION "Metrics, health checks and a page of charts"
  SOURCES metrics.cpp server.cpp ${CMAKE_CURRENT_BINARY_DIR}/page.cpp
  PRIVATE loopyard::http Boost::headers fmt::fmt)
target_include_directories(loopyard-admin PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
