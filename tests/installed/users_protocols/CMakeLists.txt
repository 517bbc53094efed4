cmake_minimum_required(VERSION 3.22)
project(users_protocols LANGUAGES CXX)

find_package(loopyard REQUIRED COMPONENTS framing http tls websocket)
add_executable(secure-echo secure_echo.cpp)
target_link_libraries(secure-echo PRIVATE loopyard::framing loopyard::http loopyard::tls loopyard::websocket)
