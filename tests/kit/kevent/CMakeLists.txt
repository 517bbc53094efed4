# The kqueue transport over an emulation of kevent, so that tests on Linux run its source. Only the kit finds it.
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  return()
endif()

add_library(loopyard-kevent STATIC kevent.cpp)
target_include_directories(loopyard-kevent PUBLIC include)
set_target_properties(loopyard-kevent PROPERTIES
  POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
target_compile_options(loopyard-kevent PRIVATE $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-fno-gnu-unique>)

loopyard_add_plugin(kqueue KIND transport TARGET transport-kqueue-emulated
  SOURCES ${PROJECT_SOURCE_DIR}/transports/kqueue/kqueue.cpp LIBRARIES loopyard-kevent
  DIRECTORY ${PROJECT_BINARY_DIR}/lib/loopyard-testing)
add_dependencies(loopyard-plugins transport-kqueue-emulated)
install(TARGETS transport-kqueue-emulated LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/loopyard-testing)
