if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  return()
endif()

find_package(PkgConfig QUIET)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(LOOPYARD_LIBURING QUIET liburing>=2.3)
endif()
if(LOOPYARD_LIBURING_FOUND)
  loopyard_add_bundled_plugin(io_uring KIND transport SOURCES plugin.cpp uring_transport.cpp
                              LIBRARIES Threads::Threads PKG_CONFIG LOOPYARD_LIBURING)
else()
  message(STATUS "Loopyard: no io_uring transport, because pkg-config finds no liburing 2.3 or later")
endif()
