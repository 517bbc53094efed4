cmake_minimum_required(VERSION 3.22)
project(users_test LANGUAGES CXX)

find_package(loopyard REQUIRED COMPONENTS testing)
find_package(GTest REQUIRED)
add_executable(echo-test echo_test.cpp)
target_link_libraries(echo-test PRIVATE loopyard::testing GTest::gtest_main)
