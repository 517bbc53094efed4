cmake_minimum_required(VERSION 3.22)
project(consumer CXX)

find_package(loopyard 0.1 REQUIRED)
loopyard_add_plugin(last KIND chooser SOURCES last.cpp)

add_executable(consumer consumer.cpp)
target_link_libraries(consumer PRIVATE loopyard::loopyard)
