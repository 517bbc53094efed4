file(GLOB_RECURSE kernel_sources CONFIGURE_DEPENDS *.cpp)
target_sources(loopyard PRIVATE ${kernel_sources})
target_include_directories(loopyard PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
