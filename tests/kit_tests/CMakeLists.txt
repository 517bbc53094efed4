loopyard_add_tests(kit SOURCES choosers_test.cpp embedded_channel_test.cpp fixtures_test.cpp
                   LIBRARIES loopyard::contract loopyard::testing)
