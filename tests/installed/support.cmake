# What the scripts in this folder share. They take BUILD, a built tree, and work in a folder outside the checkout.

cmake_path(ABSOLUTE_PATH BUILD)
load_cache(${BUILD} READ_WITH_PREFIX "" loopyard_SOURCE_DIR CMAKE_CXX_COMPILER CMAKE_PREFIX_PATH CMAKE_INSTALL_BINDIR
           CMAKE_INSTALL_LIBDIR CMAKE_GENERATOR)
execute_process(COMMAND mktemp -d OUTPUT_VARIABLE work OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
file(COPY ${loopyard_SOURCE_DIR}/examples DESTINATION ${work}/sources)
file(COPY ${loopyard_SOURCE_DIR}/tests/installed ${loopyard_SOURCE_DIR}/tests/plugins DESTINATION ${work}/sources/tests)

function(fail problem)
  file(REMOVE_RECURSE ${work})
  message(NOTICE "${output}")
  message(FATAL_ERROR "${problem}")
endfunction()

# run([FAILS] COMMAND...) leaves what the command printed in `output`.
# The umask is a usual one, because the engine refuses a plugin that everyone can write.
function(run)
  cmake_parse_arguments(PARSE_ARGV 0 it FAILS "" "")
  execute_process(COMMAND sh -c "umask 022 && exec \"$@\"" sh ${it_UNPARSED_ARGUMENTS} WORKING_DIRECTORY ${work}
                  OUTPUT_VARIABLE output ERROR_VARIABLE output RESULT_VARIABLE status)
  if((it_FAILS AND status EQUAL 0) OR (NOT it_FAILS AND NOT status EQUAL 0))
    list(JOIN it_UNPARSED_ARGUMENTS " " command)
    fail("${command} gave ${status}")
  endif()
  string(REGEX REPLACE "[ \n]+" " " output "${output}")  # CMake wraps its messages.
  set(output "${output}" PARENT_SCOPE)
endfunction()

function(expect pattern)
  if(NOT output MATCHES "${pattern}")
    fail("Expected ${pattern} in the output above")
  endif()
endfunction()

function(expect_no pattern)
  if(output MATCHES "${pattern}")
    fail("Did not expect ${CMAKE_MATCH_0} in the output above")
  endif()
endfunction()

# configure(PROJECT TREE [FAILS] [CMAKE_ARGUMENT...]) takes the copy of a project of the checkout.
function(configure project tree)
  run(${CMAKE_COMMAND} -S sources/${project} -B ${tree} -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}
      "-DCMAKE_CXX_FLAGS=-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror" ${ARGN})
  set(output "${output}" PARENT_SCOPE)
endfunction()

# build(PROJECT TREE [CMAKE_ARGUMENT...])
function(build project tree)
  configure(${ARGV})
  cmake_host_system_information(RESULT cores QUERY NUMBER_OF_LOGICAL_CORES)
  run(${CMAKE_COMMAND} --build ${tree} --parallel ${cores})
  set(output "${output}" PARENT_SCOPE)
endfunction()

# Users' projects use the build tool that Loopyard did, and find their dependencies where it did.
set(ENV{CMAKE_GENERATOR} ${CMAKE_GENERATOR})
list(JOIN CMAKE_PREFIX_PATH ":" prefixes)
set(ENV{CMAKE_PREFIX_PATH} "${prefixes}:$ENV{CMAKE_PREFIX_PATH}")
