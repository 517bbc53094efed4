file(GLOB_RECURSE host_sources CONFIGURE_DEPENDS *.cpp)
if(LOOPYARD_STATIC)
  list(FILTER host_sources EXCLUDE REGEX "/loader/(image|mapping|private_copy)\\.cpp$")
endif()

add_library(loopyard-host OBJECT EXCLUDE_FROM_ALL ${host_sources})
set_target_properties(loopyard-host PROPERTIES
  POSITION_INDEPENDENT_CODE ON UNITY_BUILD ${LOOPYARD_UNITY} UNITY_BUILD_BATCH_SIZE 0)
target_include_directories(loopyard-host PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(loopyard-host PRIVATE
  LOOPYARD_VERSION="${PROJECT_VERSION}" $<$<BOOL:${LOOPYARD_STATIC}>:LOOPYARD_STATIC>)
loopyard_link_privately(loopyard-host loopyard::headers Boost::headers fmt::fmt)

# None of this runs while connections are served, so it is made small and quick to compile.
target_compile_options(loopyard-host PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O1>)

target_sources(loopyard PRIVATE $<TARGET_OBJECTS:loopyard-host>)
target_link_libraries(loopyard PRIVATE ${CMAKE_DL_LIBS})
