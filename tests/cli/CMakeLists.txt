loopyard_add_tests(cli SOURCES command_test.cpp LIBRARIES plugin-fixtures DEPENDS loopyard-cli)
target_compile_definitions(cli-tests PRIVATE LOOPYARD_COMMAND="$<TARGET_FILE:loopyard-cli>")
