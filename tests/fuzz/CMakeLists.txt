# scripts/fuzz builds the targets for libFuzzer. Any other build replays their seeds.
set(sources framing.cpp http.cpp libfuzzer.cpp manifest.cpp proxy_protocol.cpp stream.cpp)
set(libraries loopyard::framing loopyard::http)
if(TARGET loopyard::websocket)
  list(APPEND sources websocket.cpp)
  list(APPEND libraries loopyard::websocket)
  add_compile_definitions(LOOPYARD_HAS_WEBSOCKET=1)
endif()
if(NOT APPLE)
  list(APPEND sources plugin_file.cpp)
  list(APPEND libraries ${CMAKE_DL_LIBS})
  include_directories(${PROJECT_SOURCE_DIR}/plugins)
endif()

if(LOOPYARD_SANITIZE MATCHES "fuzzer")
  # Of the kit it takes only EmbeddedChannel, which spares it from building every plugin.
  set(kit ${PROJECT_SOURCE_DIR}/tests/kit)
  add_executable(loopyard-fuzz ${sources}
                 ${kit}/testing/captured_log.cpp ${kit}/testing/embedded_core.cpp ${kit}/testing/manual_clock.cpp)
  target_include_directories(loopyard-fuzz PRIVATE ${kit}/include)
  target_link_libraries(loopyard-fuzz PRIVATE ${libraries})
  target_link_options(loopyard-fuzz PRIVATE -fsanitize=fuzzer)
  # Tracing the kernel would only slow and distract the search. It is still sanitized.
  target_compile_options(loopyard PRIVATE -fno-sanitize=fuzzer-no-link)
else()
  loopyard_add_tests(fuzz SOURCES ${sources} seeds_test.cpp LIBRARIES ${libraries} loopyard::testing)
  set_target_properties(fuzz-tests PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
endif()
