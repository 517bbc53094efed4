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
  DIRECTORY ${LOOPYARD_PLUGIN_OUTPUT_DIRECTORY}-testing)
add_dependencies(loopyard-testing transport-kqueue-emulated)
if(LOOPYARD_INSTALL)
  install(TARGETS transport-kqueue-emulated LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/loopyard-testing)
elseif(NOT PROJECT_IS_TOP_LEVEL)
  set_target_properties(loopyard-kevent transport-kqueue-emulated PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
