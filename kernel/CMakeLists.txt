file(GLOB_RECURSE kernel_sources CONFIGURE_DEPENDS *.cpp)
target_sources(loopyard PRIVATE ${kernel_sources})
target_include_directories(loopyard PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})

# Each concept compiles as one unit: it is quicker, and lets hot paths be inlined across its files.
if(LOOPYARD_UNITY)
  set_target_properties(loopyard PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  foreach(source IN LISTS kernel_sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME concept)
    set_source_files_properties(${source} TARGET_DIRECTORY loopyard PROPERTIES UNITY_GROUP ${concept})
  endforeach()
endif()
