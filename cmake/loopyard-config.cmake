# Gives loopyard::loopyard for programs, loopyard::headers and loopyard_add_plugin for plugins, and a target for each
# further library that was installed, such as loopyard::framing and loopyard::testing.

include(CMakeFindDependencyMacro)
find_dependency(Threads)
if(NOT TARGET nlohmann_json::nlohmann_json)
  find_dependency(nlohmann_json 3.11)
endif()

include(${CMAKE_CURRENT_LIST_DIR}/loopyard-targets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/LoopyardAddPlugin.cmake)

# Only loopyard::testing needs GoogleTest, and a project may bring its own. So it is looked for last, and quietly.
function(loopyard_find_googletest)
  if(NOT TARGET GTest::gtest)
    set(CMAKE_FIND_PACKAGE_TARGETS_GLOBAL ON)
    find_package(GTest CONFIG QUIET)
  endif()
endfunction()
if(TARGET loopyard::testing)
  cmake_language(DEFER CALL loopyard_find_googletest)
endif()

foreach(loopyard_component IN LISTS loopyard_FIND_COMPONENTS)
  if(TARGET loopyard::${loopyard_component})
    set(loopyard_${loopyard_component}_FOUND TRUE)
  elseif(loopyard_FIND_REQUIRED_${loopyard_component})
    set(loopyard_FOUND FALSE)
    set(loopyard_NOT_FOUND_MESSAGE "This Loopyard was installed without loopyard::${loopyard_component}")
  endif()
endforeach()
