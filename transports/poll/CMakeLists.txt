loopyard_add_bundled_plugin(poll KIND transport SOURCES poll.cpp)
