loopyard_add_tests(chooser SOURCES choosers_test.cpp LIBRARIES loopyard::contract)
target_include_directories(chooser-tests PRIVATE ${PROJECT_SOURCE_DIR}/plugins)
