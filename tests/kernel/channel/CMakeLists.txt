file(GLOB sources CONFIGURE_DEPENDS *.cpp)
loopyard_add_tests(channels SOURCES ${sources} LIBRARIES loopyard::testing)
