file(GLOB sources CONFIGURE_DEPENDS *.cpp)
loopyard_add_tests(oversight SOURCES ${sources} LIBRARIES loopyard::testing loopyard::framing)
