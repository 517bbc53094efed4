# Installs BUILD and moves the install. Then builds and verifies each example plugin, and builds and runs a user's test
# and a program on the protocol libraries.
cmake_minimum_required(VERSION 3.22)
include(${CMAKE_CURRENT_LIST_DIR}/support.cmake)

run(${CMAKE_COMMAND} --install ${BUILD} --prefix ${work}/installed)
file(RENAME ${work}/installed ${work}/moved)
set(loopyard ${work}/moved/${CMAKE_INSTALL_BINDIR}/loopyard)
set(moved -DCMAKE_PREFIX_PATH=${work}/moved)
set(no_googletest -DCMAKE_DISABLE_FIND_PACKAGE_GTest=ON)

run(${loopyard} plugins)
expect("transport poll yes [^ ]*/moved/")

build(examples/custom_chooser custom_chooser ${moved} ${no_googletest})
run(${loopyard} verify custom_chooser/chooser-weighted.so)
run(${loopyard} check custom_chooser/engine.json)

build(examples/custom_transport custom_transport ${moved})
run(${loopyard} verify custom_transport/transport-select.so)
run(${loopyard} check custom_transport/engine.json)

build(tests/installed/users_test test ${moved})
run(test/echo-test)

configure(tests/installed/users_echo echo FAILS ${moved} -DCOMPONENTS=htpp)
expect("no component called htpp. It has [a-z, ]*http")
configure(tests/installed/users_echo echo FAILS ${moved} ${no_googletest} -DCOMPONENTS=testing)
expect("loopyard::testing needs GoogleTest")

if(HAS_EVERY_PROTOCOL)
  build(tests/installed/users_protocols protocols ${moved})
  run(openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=localhost
      -addext subjectAltName=DNS:localhost -keyout key.pem -out certificate.pem)
  run(protocols/secure-echo)
endif()

file(REMOVE_RECURSE ${work})
