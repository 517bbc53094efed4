# loopyard_add_plugin(NAME KIND transport|chooser SOURCES file... [LIBRARIES library...] [DIRECTORY dir] [TARGET name])
#
# Builds <kind>-<name>.so. The target is <kind>-<name> unless TARGET says otherwise. The file goes to DIRECTORY, else to
# LOOPYARD_PLUGIN_OUTPUT_DIRECTORY if that is set, else to the current build directory.
# With a static Loopyard it builds an archive instead, for loopyard_link_plugins.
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

  get_target_property(loopyard_type loopyard::loopyard TYPE)
  if(loopyard_type STREQUAL "STATIC_LIBRARY")
    add_library(${plugin_TARGET} STATIC ${plugin_SOURCES})
    target_link_libraries(${plugin_TARGET} PRIVATE loopyard::headers ${plugin_LIBRARIES})

    # No code names the plugin, so the linker is told to want it.
    string(MAKE_C_IDENTIFIER loopyard_${plugin_KIND}_${name} symbol)
    target_compile_definitions(${plugin_TARGET} PRIVATE LOOPYARD_LINKED_PLUGIN LOOPYARD_PLUGIN_SYMBOL=${symbol})
    if(APPLE)
      set(symbol _${symbol})
    endif()
    target_link_options(${plugin_TARGET} INTERFACE -Wl,-u,${symbol})
    return()
  endif()

  add_library(${plugin_TARGET} MODULE ${plugin_SOURCES})
  target_link_libraries(${plugin_TARGET} PRIVATE loopyard::headers ${plugin_LIBRARIES})
  set_target_properties(${plugin_TARGET} PROPERTIES
    PREFIX "" OUTPUT_NAME ${plugin_KIND}-${name} SUFFIX .so LIBRARY_OUTPUT_DIRECTORY ${plugin_DIRECTORY}
    DEBUG_POSTFIX "" CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)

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

# loopyard_link_plugins(TARGET [TRANSPORTS name...] [CHOOSERS name...])
#
# Links a static Loopyard into TARGET, with these plugins beside the default ones. Each is one that comes with Loopyard,
# or one that an earlier loopyard_add_plugin made.
function(loopyard_link_plugins target)
  cmake_parse_arguments(PARSE_ARGV 1 linked "" "" "TRANSPORTS;CHOOSERS")
  if(NOT TARGET ${target} OR linked_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "Write loopyard_link_plugins(TARGET [TRANSPORTS name...] [CHOOSERS name...]), after the target")
  endif()
  get_target_property(loopyard_type loopyard::loopyard TYPE)
  if(NOT loopyard_type STREQUAL "STATIC_LIBRARY")
    message(FATAL_ERROR "loopyard_link_plugins needs a static Loopyard, and this one loads its plugins from files. "
                        "Set LOOPYARD_STATIC to ON before Loopyard is fetched, or when it is built.")
  endif()

  list(TRANSFORM linked_TRANSPORTS PREPEND transport-)
  list(TRANSFORM linked_CHOOSERS PREPEND chooser-)
  foreach(plugin IN LISTS linked_TRANSPORTS linked_CHOOSERS)
    if(TARGET ${plugin})
      target_link_libraries(${target} PRIVATE ${plugin})
    elseif(TARGET loopyard::${plugin})
      target_link_libraries(${target} PRIVATE loopyard::${plugin})
    else()
      get_target_property(bundled loopyard::loopyard LOOPYARD_PLUGINS)
      list(JOIN bundled ", " bundled)
      message(FATAL_ERROR "There is no ${plugin} to link into ${target}. This Loopyard has ${bundled}. "
                          "For a plugin of your own, call loopyard_add_plugin first.")
    endif()
  endforeach()
  target_link_libraries(${target} PRIVATE loopyard::loopyard)
endfunction()
