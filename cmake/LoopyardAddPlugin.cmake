# loopyard_add_plugin(NAME KIND transport|chooser SOURCES file... [LIBRARIES library...] [DIRECTORY dir] [TARGET name])
#
# Builds <kind>-<name>.so. The target is <kind>-<name> unless TARGET says otherwise. The file goes to DIRECTORY, else to
# LOOPYARD_PLUGIN_OUTPUT_DIRECTORY if that is set, else to the current build directory.
function(loopyard_add_plugin name)
  cmake_parse_arguments(PARSE_ARGV 1 plugin "" "KIND;DIRECTORY;TARGET" "SOURCES;LIBRARIES")
  if(NOT plugin_KIND MATCHES "^(transport|chooser)$" OR NOT plugin_SOURCES OR plugin_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "Write loopyard_add_plugin(${name} KIND transport|chooser SOURCES file...)")
  endif()
  if(NOT name MATCHES "^[A-Za-z0-9_-]+$")
    message(FATAL_ERROR "\"${name}\" cannot name a plugin: use letters, digits, _ and -")
  endif()
  if(NOT plugin_TARGET)
    set(plugin_TARGET ${plugin_KIND}-${name})
  endif()
  if(NOT plugin_DIRECTORY)
    set(plugin_DIRECTORY ${LOOPYARD_PLUGIN_OUTPUT_DIRECTORY})
  endif()
  if(NOT plugin_DIRECTORY)
    set(plugin_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  endif()

  add_library(${plugin_TARGET} MODULE ${plugin_SOURCES})
  target_link_libraries(${plugin_TARGET} PRIVATE loopyard::headers ${plugin_LIBRARIES})
  set_target_properties(${plugin_TARGET} PROPERTIES
    PREFIX "" OUTPUT_NAME ${plugin_KIND}-${name} SUFFIX .so LIBRARY_OUTPUT_DIRECTORY ${plugin_DIRECTORY}
    CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)

  # A library that lends any symbol to another, or has a "unique" one, silently stays mapped when it is closed.
  target_compile_options(${plugin_TARGET} PRIVATE $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-fno-gnu-unique>)
  if(APPLE)
    target_link_options(${plugin_TARGET} PRIVATE LINKER:-exported_symbol,_loopyard_plugin)
  else()
    target_link_options(${plugin_TARGET} PRIVATE LINKER:--version-script=${CMAKE_CURRENT_FUNCTION_LIST_DIR}/plugin.map)
    # A call into the kernel fails here rather than at loading. Clang leaves a sanitizer's symbols to the program.
    if(NOT LOOPYARD_SANITIZE AND NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize" AND CMAKE_SYSTEM_NAME STREQUAL "Linux")
      target_link_options(${plugin_TARGET} PRIVATE LINKER:-z,defs)
    endif()
  endif()
endfunction()
