cmake_minimum_required(VERSION 3.22)
project(users_echo LANGUAGES CXX)

find_package(loopyard 0.1 REQUIRED COMPONENTS ${COMPONENTS})
add_executable(echo echo.cpp)
target_link_libraries(echo PRIVATE loopyard::loopyard)
