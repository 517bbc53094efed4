cmake_minimum_required(VERSION 3.22)
project(select_transport LANGUAGES CXX)

find_package(loopyard REQUIRED)
loopyard_add_plugin(select KIND transport SOURCES select.cpp)  # builds transport-select.so

# A manifest to try it with. Its paths are relative to itself, so it goes beside the plugin.
configure_file(engine.json engine.json COPYONLY)
