if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  return()
endif()

# liburing maps its rings by raw system calls, which ThreadSanitizer does not see. A ring at the address of an earlier
# one then seems to race with it. Only its loop's thread enters a transport, and its calls to the C library are checked.
if(LOOPYARD_SANITIZE MATCHES "thread")
  add_compile_options(-fno-sanitize=thread)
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
