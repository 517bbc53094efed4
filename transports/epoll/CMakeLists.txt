if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  loopyard_add_bundled_plugin(epoll KIND transport SOURCES epoll.cpp)
endif()
