file(GLOB sources CONFIGURE_DEPENDS *.cpp)
loopyard_add_tests(framing SOURCES ${sources} LIBRARIES loopyard::framing loopyard::testing)
