file(GLOB sources CONFIGURE_DEPENDS *.cpp)
loopyard_add_tests(executor SOURCES ${sources} LIBRARIES loopyard::testing)
