loopyard_add_tests(admin SOURCES admin_test.cpp LIBRARIES loopyard::admin plugin-fixtures)
