# The kinds of target that Loopyard's own folders make.

include(CheckCXXCompilerFlag)
include(CheckLinkerFlag)
check_cxx_compiler_flag("-Werror -fno-semantic-interposition" LOOPYARD_HAS_NO_INTERPOSITION)
check_linker_flag(CXX LINKER:-Bsymbolic-functions LOOPYARD_HAS_SYMBOLIC_FUNCTIONS)

# loopyard_shared_library(TARGET) gives a library its version, and makes its calls to itself direct.
function(loopyard_shared_library target)
  set_target_properties(${target} PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  if(LOOPYARD_HAS_NO_INTERPOSITION)
    target_compile_options(${target} PRIVATE -fno-semantic-interposition)
  endif()
  if(LOOPYARD_HAS_SYMBOLIC_FUNCTIONS)
    target_link_options(${target} PRIVATE LINKER:-Bsymbolic-functions)
  endif()
endfunction()

# loopyard_add_protocol(NAME DESCRIPTION text SOURCES file... [PUBLIC target...] [PRIVATE library...])
#
# Builds and installs loopyard::NAME. PUBLIC names the other protocols that its headers use.
function(loopyard_add_protocol name)
  cmake_parse_arguments(PARSE_ARGV 1 protocol "" "DESCRIPTION" "SOURCES;PUBLIC;PRIVATE")
  set(target loopyard-${name})
  add_library(${target} SHARED ${protocol_SOURCES})
  add_library(loopyard::${name} ALIAS ${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name} UNITY_BUILD ${LOOPYARD_UNITY})
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/protocols/include>)
  target_link_libraries(${target} PUBLIC ${protocol_PUBLIC} loopyard::loopyard PRIVATE ${protocol_PRIVATE})
  loopyard_shared_library(${target})
  install(TARGETS ${target} EXPORT loopyard-targets)
endfunction()

add_custom_target(loopyard-plugins)

# Takes the arguments of loopyard_add_plugin. The plugin is installed, and is part of the target loopyard-plugins.
function(loopyard_add_bundled_plugin name)
  cmake_parse_arguments(PARSE_ARGV 1 plugin "" "KIND;TARGET" "")
  if(NOT plugin_TARGET)
    set(plugin_TARGET ${plugin_KIND}-${name})
  endif()
  loopyard_add_plugin(${name} ${ARGN})
  add_dependencies(loopyard-plugins ${plugin_TARGET})
  install(TARGETS ${plugin_TARGET} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/loopyard)
endfunction()

if(LOOPYARD_BUILD_TESTS)
  enable_testing()
  include(GoogleTest)
endif()

# loopyard_add_tests(NAME SOURCES file... [LIBRARIES library...] [DEPENDS target...] [TIMEOUT seconds])
#
# Builds the GoogleTest program NAME-tests. Each of its tests is a CTest entry with the label NAME.
function(loopyard_add_tests name)
  if(NOT LOOPYARD_BUILD_TESTS)
    return()
  endif()
  cmake_parse_arguments(PARSE_ARGV 1 tests "" "TIMEOUT" "SOURCES;LIBRARIES;DEPENDS")
  if(NOT tests_TIMEOUT)
    set(tests_TIMEOUT 120)
  endif()

  add_executable(${name}-tests ${tests_SOURCES})
  target_link_libraries(${name}-tests PRIVATE loopyard::loopyard loopyard-test-base ${tests_LIBRARIES})
  add_dependencies(${name}-tests loopyard-plugins ${tests_DEPENDS})
  if(LOOPYARD_UNITY)
    set_target_properties(${name}-tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 8)
    target_precompile_headers(${name}-tests REUSE_FROM loopyard-test-base)
  endif()
  gtest_discover_tests(${name}-tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
                       PROPERTIES TIMEOUT ${tests_TIMEOUT} LABELS ${name})
endfunction()
