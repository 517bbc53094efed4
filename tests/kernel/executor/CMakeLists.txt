file(GLOB sources CONFIGURE_DEPENDS *.cpp)
loopyard_add_tests(executor SOURCES ${sources} LIBRARIES loopyard::testing)
target_include_directories(executor-tests PRIVATE ${PROJECT_SOURCE_DIR}/kernel)
