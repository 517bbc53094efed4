# How Loopyard's own targets are compiled. None of this reaches a project that uses Loopyard.

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Debug, Release, RelWithDebInfo or MinSizeRel" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

  find_program(LOOPYARD_CCACHE ccache)
  if(LOOPYARD_CCACHE AND NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
    # Without these allowances ccache passes over everything that uses a precompiled header.
    set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_SLOPPINESS=pch_defines,time_macros ${LOOPYARD_CCACHE})
  endif()
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

# A parent project's choices must not hide the libraries' symbols, nor keep an archive out of a shared library.
set(CMAKE_CXX_VISIBILITY_PRESET default)
if(LOOPYARD_STATIC)
  set(CMAKE_POSITION_INDEPENDENT_CODE ON)
endif()

if(PROJECT_IS_TOP_LEVEL OR LOOPYARD_WERROR)
  add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion)
else()
  add_compile_options(-w)  # The parent's warnings are meant for its own code.
endif()
if(LOOPYARD_WERROR)
  add_compile_options(-Werror)
endif()

if(LOOPYARD_SANITIZE)
  add_compile_options(-fsanitize=${LOOPYARD_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -g1 -UNDEBUG)
  add_link_options(-fsanitize=${LOOPYARD_SANITIZE})
endif()

# The build tree has the shape of an install, and an install can be moved.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
get_property(is_multi_config GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
if(is_multi_config)
  string(APPEND CMAKE_LIBRARY_OUTPUT_DIRECTORY /$<CONFIG>)
endif()
set(LOOPYARD_PLUGIN_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/loopyard)

if(LOOPYARD_INSTALL)
  include(GNUInstallDirs)
  if(APPLE)
    set(origin @loader_path)
  else()
    set(origin $ORIGIN)
  endif()
  file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  list(PREPEND CMAKE_INSTALL_RPATH ${origin} ${origin}/${bin_to_lib})
endif()
