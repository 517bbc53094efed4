# Fetches the checkout's last commit from a git URL, with nothing but the core's dependencies and liburing to be found,
# and builds one static program that serves an echo.
cmake_minimum_required(VERSION 3.22)
include(${CMAKE_CURRENT_LIST_DIR}/support.cmake)

run(git -C ${loopyard_SOURCE_DIR} rev-parse HEAD)
string(STRIP "${output}" commit)
set(project tests/installed/users_fetch)
build(${project} fetched -G Ninja -DREPOSITORY=file://${loopyard_SOURCE_DIR} -DCOMMIT=${commit} -DLOOPYARD_STATIC=ON
      -DCMAKE_DISABLE_FIND_PACKAGE_OpenSSL=ON -DCMAKE_DISABLE_FIND_PACKAGE_GTest=ON -DCMAKE_DISABLE_FIND_PACKAGE_CLI11=ON)

# Loopyard built only what the program links, and gave the parent no tests, no flags and nothing to install.
file(GLOB_RECURSE output RELATIVE ${work}/fetched ${work}/fetched/_deps/loopyard-build/*.o)
expect(transport-poll)
expect_no("protocols/|cli/|tests/|examples/|transport-sim")
run(${CMAKE_CTEST_COMMAND} --test-dir fetched --show-only)
expect("Total Tests: 0")
run(ninja -C fetched -t commands CMakeFiles/echo.dir/${work}/sources/tests/installed/users_echo/echo.cpp.o)
string(REGEX MATCH "[^ ]* -[^&]*echo.cpp $" output "${output}")
expect("-isystem [^ ]*kernel/include")
expect_no(" -(D|O|f|w )")
run(${CMAKE_COMMAND} --install fetched --prefix ${work}/installed)
file(GLOB_RECURSE output RELATIVE ${work}/installed ${work}/installed/*)
expect("^bin/echo$")

configure(${project} fetched FAILS -DMORE_TRANSPORTS=pol)
expect("There is no transport-pol to link into echo. This Loopyard has [^.]*transport-poll")

# The one file is enough.
file(REMOVE_RECURSE ${work}/fetched)
run(file installed/bin/echo)
expect("statically linked")
run(installed/bin/echo transport=poll chooser=last chooser=round_robin transport=epoll)
expect("echoed on epoll with power_of_two echoed on poll with power_of_two echoed on poll with last")
expect("echoed on epoll with round_robin")
run(FAILS installed/bin/echo transport=sim)
expect("no transport called \"sim\". This program is static [^.]*. It has epoll, io_uring and poll; .*loopyard_link_plugins")

file(REMOVE_RECURSE ${work})
