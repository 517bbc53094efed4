# Installs BUILD and moves the install. Then, outside the checkout, builds and verifies each example plugin, and builds
# and runs a user's test and a program on the protocol libraries.

execute_process(COMMAND mktemp -d OUTPUT_VARIABLE work OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)

# The umask is a usual one, because the engine refuses a plugin that everyone can write.
function(run)
  execute_process(COMMAND sh -c "umask 022 && exec \"$@\"" sh ${ARGN} WORKING_DIRECTORY ${work} RESULT_VARIABLE status)
  if(NOT status EQUAL 0)
    file(REMOVE_RECURSE ${work})
    list(JOIN ARGN " " command)
    message(FATAL_ERROR "${command} gave ${status}")
  endif()
endfunction()

# Builds a copy of the project in `folder`, into a folder of the same name.
function(build folder)
  cmake_path(GET folder FILENAME name)
  file(COPY ${SOURCE}/${folder} DESTINATION ${work}/sources)
  run(${CMAKE_COMMAND} -S sources/${name} -B ${name} -DCMAKE_PREFIX_PATH=${work}/moved -DCMAKE_CXX_COMPILER=${COMPILER}
      "-DCMAKE_CXX_FLAGS=-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror")
  run(${CMAKE_COMMAND} --build ${name})
endfunction()

run(${CMAKE_COMMAND} --install ${BUILD} --prefix ${work}/installed)
file(RENAME ${work}/installed ${work}/moved)
set(loopyard ${work}/moved/${BINDIR}/loopyard)

build(examples/custom_chooser)
run(${loopyard} verify custom_chooser/chooser-weighted.so)
run(${loopyard} check custom_chooser/engine.json)

build(examples/custom_transport)
run(${loopyard} verify custom_transport/transport-select.so)
run(${loopyard} check custom_transport/engine.json)

build(tests/installed/users_test)
run(users_test/echo-test)

if(HAS_EVERY_PROTOCOL)
  build(tests/installed/users_protocols)
  run(openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=localhost
      -addext subjectAltName=DNS:localhost -keyout key.pem -out certificate.pem)
  run(users_protocols/secure-echo)
endif()

file(REMOVE_RECURSE ${work})
