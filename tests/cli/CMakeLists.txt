loopyard_add_tests(cli SOURCES command_test.cpp operations_test.cpp LIBRARIES plugin-fixtures DEPENDS loopyard-cli)
target_compile_definitions(cli-tests PRIVATE LOOPYARD_COMMAND="$<TARGET_FILE:loopyard-cli>")

# The proxy is compiled in, so that it runs on every transport, the simulated one included.
loopyard_add_tests(proxy SOURCES proxy_test.cpp ${PROJECT_SOURCE_DIR}/cli/proxy.cpp
                   LIBRARIES loopyard::framing loopyard::testing fmt::fmt)
target_include_directories(proxy-tests PRIVATE ${PROJECT_SOURCE_DIR})

loopyard_add_python_test(Replicas.RestartInTurnBehindHaproxyWithNoFailedRequest cli replicas_test.py
                         $<TARGET_FILE:loopyard-cli> ${PROJECT_SOURCE_DIR}/manifests/replicas)
