find_package(CLI11 2.1 CONFIG QUIET)
if(NOT CLI11_FOUND AND (LOOPYARD_BUILD_TESTS OR LOOPYARD_BUILD_BENCH OR NOT PROJECT_IS_TOP_LEVEL))
  message(FATAL_ERROR "The loopyard command, which the tests and benchmarks run too, needs CLI11 2.1 (libcli11-dev)")
elseif(NOT CLI11_FOUND)
  message(STATUS "Loopyard: no command, because it needs CLI11 2.1 (libcli11-dev)")
  return()
endif()

add_executable(loopyard-cli main.cpp check.cpp clashes.cpp deployment.cpp entrance.cpp http.cpp isolated.cpp
               list_plugins.cpp proxy.cpp serve.cpp services.cpp shell.cpp verify.cpp)
loopyard_publish(loopyard-cli cli "The loopyard command")
set_target_properties(loopyard-cli PROPERTIES OUTPUT_NAME loopyard UNITY_BUILD ${LOOPYARD_UNITY} UNITY_BUILD_BATCH_SIZE 0)
target_link_libraries(loopyard-cli PRIVATE
  loopyard::loopyard loopyard::admin loopyard::contract loopyard::framing loopyard::http CLI11::CLI11 fmt::fmt
  $<TARGET_NAME_IF_EXISTS:loopyard::tls> $<TARGET_NAME_IF_EXISTS:loopyard::websocket>)
target_compile_definitions(loopyard-cli PRIVATE
  LOOPYARD_HAS_TLS=$<TARGET_EXISTS:loopyard::tls> LOOPYARD_HAS_WEBSOCKET=$<TARGET_EXISTS:loopyard::websocket>)
add_dependencies(loopyard-cli loopyard-plugins)

# Parsing the arguments happens once, and optimising the parser would take longer than compiling all the rest.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)
