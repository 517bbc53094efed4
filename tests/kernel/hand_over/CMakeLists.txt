file(GLOB sources CONFIGURE_DEPENDS *.cpp)
loopyard_add_tests(hand-over SOURCES ${sources} LIBRARIES loopyard::testing plugin-fixtures)
target_include_directories(hand-over-tests PRIVATE ../channel)
