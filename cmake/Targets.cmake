# The kinds of target that Loopyard's own folders make.

include(CheckCXXCompilerFlag)
include(CheckLinkerFlag)
check_cxx_compiler_flag("-Werror -fno-semantic-interposition" LOOPYARD_HAS_NO_INTERPOSITION)
check_linker_flag(CXX LINKER:-Bsymbolic-functions LOOPYARD_HAS_SYMBOLIC_FUNCTIONS)

if(LOOPYARD_STATIC)
  set(loopyard_library_type STATIC)
else()
  set(loopyard_library_type SHARED)
endif()

# loopyard_publish(TARGET NAME DESCRIPTION) makes TARGET what users know as loopyard::NAME. Package.cmake installs it.
function(loopyard_publish target name description)
  get_target_property(type ${target} TYPE)
  if(type STREQUAL "EXECUTABLE")
    add_executable(loopyard::${name} ALIAS ${target})
  else()
    add_library(loopyard::${name} ALIAS ${target})
  endif()
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name} LOOPYARD_DESCRIPTION "${description}")
  set_property(GLOBAL APPEND PROPERTY LOOPYARD_PUBLISHED ${target})

  # A parent project builds only the libraries that it links.
  if(NOT PROJECT_IS_TOP_LEVEL AND NOT LOOPYARD_INSTALL AND NOT type STREQUAL "EXECUTABLE")
    set_target_properties(${target} PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
endfunction()

# loopyard_public_headers(TARGET PUBLIC|INTERFACE FOLDER). They raise no warnings in a parent project.
function(loopyard_public_headers target scope folder)
  if(NOT PROJECT_IS_TOP_LEVEL)
    set(system SYSTEM)
  endif()
  target_include_directories(${target} ${system} ${scope} $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/${folder}>)
endfunction()

# loopyard_link_privately(TARGET LIBRARY...) keeps fmt and Boost from the users of an archive too. Debian has no archive
# of fmt, so a static build compiles it in.
function(loopyard_link_privately target)
  if(LOOPYARD_STATIC)
    list(TRANSFORM ARGN REPLACE "^fmt::fmt$" fmt::fmt-header-only)
  endif()
  list(TRANSFORM ARGN REPLACE "^(fmt|Boost)::.*" "$<BUILD_INTERFACE:\\0>")
  target_link_libraries(${target} PRIVATE ${ARGN})
endfunction()

# loopyard_add_library(TARGET NAME DESCRIPTION) makes a versioned library whose calls to itself are direct.
function(loopyard_add_library target name description)
  add_library(${target} ${loopyard_library_type})
  loopyard_publish(${target} ${name} "${description}")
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
  loopyard_add_library(${target} ${name} "${protocol_DESCRIPTION}")
  target_sources(${target} PRIVATE ${protocol_SOURCES})
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${LOOPYARD_UNITY})
  loopyard_public_headers(${target} PUBLIC protocols/include)
  target_link_libraries(${target} PUBLIC ${protocol_PUBLIC} loopyard::loopyard)
  loopyard_link_privately(${target} ${protocol_PRIVATE})
endfunction()

add_custom_target(loopyard-plugins)

# loopyard_add_bundled_plugin(NAME KIND kind [PKG_CONFIG prefix] ...) takes the arguments of loopyard_add_plugin, and the
# prefix that was given to pkg_check_modules for a library. The plugin is installed, and is part of loopyard-plugins.
function(loopyard_add_bundled_plugin name)
  cmake_parse_arguments(PARSE_ARGV 1 plugin "" "KIND;PKG_CONFIG" "")
  set(target ${plugin_KIND}-${name})
  loopyard_add_plugin(${name} KIND ${plugin_KIND} ${plugin_UNPARSED_ARGUMENTS})
  target_include_directories(${target} SYSTEM PRIVATE ${${plugin_PKG_CONFIG}_INCLUDE_DIRS})
  if(LOOPYARD_STATIC)
    # By name rather than by file, so that -static can choose the archive.
    target_link_libraries(${target} PRIVATE ${${plugin_PKG_CONFIG}_LDFLAGS})
    set_target_properties(${target} PROPERTIES OUTPUT_NAME loopyard-${target})
    loopyard_publish(${target} ${target} "The ${plugin_KIND} ${name}")
    set_property(TARGET loopyard APPEND PROPERTY LOOPYARD_PLUGINS ${target})
    return()
  endif()
  target_link_libraries(${target} PRIVATE ${${plugin_PKG_CONFIG}_LINK_LIBRARIES})
  add_dependencies(loopyard-plugins ${target})
  if(LOOPYARD_INSTALL)
    install(TARGETS ${target} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/loopyard)
  endif()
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
