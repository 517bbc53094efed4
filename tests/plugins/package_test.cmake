# Installs BUILD, moves the install, and then builds and runs consumer/ against it with no GoogleTest to be found.

function(run)
  execute_process(COMMAND ${ARGN} OUTPUT_VARIABLE output ERROR_VARIABLE output RESULT_VARIABLE status)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "${ARGN} gave ${status}:\n${output}")
  endif()
  set(output "${output}" PARENT_SCOPE)
endfunction()

function(expect pattern)
  if(NOT output MATCHES "${pattern}")
    message(FATAL_ERROR "Expected ${pattern} in:\n${output}")
  endif()
endfunction()

file(REMOVE_RECURSE ${WORK})
run(${CMAKE_COMMAND} --install ${BUILD} --prefix ${WORK}/installed)
file(RENAME ${WORK}/installed ${WORK}/moved)

run(${WORK}/moved/${BINDIR}/loopyard plugins)
expect("transport +poll +yes +[^\n]*/moved/")

if(SANITIZE)
  set(flags -fsanitize=${SANITIZE})
endif()
run(${CMAKE_COMMAND} -S ${CMAKE_CURRENT_LIST_DIR}/consumer -B ${WORK}/build -DCMAKE_PREFIX_PATH=${WORK}/moved
    -DCMAKE_CXX_COMPILER=${COMPILER} -DCMAKE_CXX_FLAGS=${flags} -DCMAKE_DISABLE_FIND_PACKAGE_GTest=ON)
run(${CMAKE_COMMAND} --build ${WORK}/build)
file(CHMOD ${WORK}/build ${WORK}/build/chooser-last.so PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)

run(${WORK}/build/consumer ${WORK}/build)
expect("ran on workers-3")
run(${WORK}/moved/${BINDIR}/loopyard verify ${WORK}/build/chooser-last.so)
expect(" 0 failed")
file(REMOVE_RECURSE ${WORK})
