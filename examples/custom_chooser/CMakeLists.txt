cmake_minimum_required(VERSION 3.22)
project(weighted_chooser LANGUAGES CXX)

find_package(loopyard REQUIRED)
loopyard_add_plugin(weighted KIND chooser SOURCES weighted.cpp)  # builds chooser-weighted.so

# A manifest to try it with. Its paths are relative to itself, so it goes beside the plugin.
configure_file(engine.json engine.json COPYONLY)
