# pkg-config files, written from what each target links so that the two cannot disagree.

# loopyard::loopyard is loopyard.pc, and loopyard::NAME is loopyard-NAME.pc.
function(loopyard_pkg_config_name target result)
  get_target_property(name ${target} EXPORT_NAME)
  if(NOT name STREQUAL "loopyard")
    set(name loopyard-${name})
  endif()
  set(${result} ${name} PARENT_SCOPE)
endfunction()

# Sorts the libraries that a user of TARGET must link into the lists `requires` and `libs`.
function(loopyard_pkg_config_dependencies target)
  set(module_of_nlohmann_json::nlohmann_json nlohmann_json)
  set(module_of_OpenSSL::SSL openssl)
  set(module_of_OpenSSL::Crypto libcrypto)
  set(module_of_GTest::gtest gtest)

  get_property(items TARGET ${target} PROPERTY INTERFACE_LINK_LIBRARIES)
  list(TRANSFORM items REPLACE "^\\$<LINK_ONLY:(.*)>$" "\\1")
  list(FILTER items EXCLUDE REGEX "^::@|BUILD_INTERFACE")  # ::@ marks the folder that linked an item
  foreach(item IN LISTS items)
    if(item MATCHES "^loopyard::" OR item IN_LIST published)
      loopyard_pkg_config_name(${item} module)
      list(APPEND requires ${module})
    elseif(DEFINED module_of_${item})
      list(APPEND requires ${module_of_${item}})
    elseif(item STREQUAL "Threads::Threads")
      list(APPEND libs -pthread)
    elseif(item MATCHES "::")
      message(FATAL_ERROR "${target} links ${item}; give its pkg-config name in ${CMAKE_CURRENT_FUNCTION_LIST_FILE}")
    elseif(item MATCHES "^[-/]")
      list(APPEND libs ${item})
    else()
      list(APPEND libs -l${item})
    endif()
  endforeach()
  list(REMOVE_DUPLICATES requires)
  set(requires ${requires} PARENT_SCOPE)
  set(libs ${libs} PARENT_SCOPE)
endfunction()

# Paths are relative to the file itself, so an install can be moved.
function(loopyard_install_pkg_config target)
  loopyard_pkg_config_name(${target} name)
  get_target_property(description ${target} LOOPYARD_DESCRIPTION)
  set(requires "")
  get_property(libs TARGET ${target} PROPERTY INTERFACE_LINK_OPTIONS)
  get_target_property(type ${target} TYPE)
  if(NOT type STREQUAL "INTERFACE_LIBRARY")
    list(APPEND libs "-L\${libdir}" -l$<TARGET_FILE_BASE_NAME:${target}>)
  endif()
  loopyard_pkg_config_dependencies(${target})
  list(JOIN requires ", " requires)
  list(JOIN libs " " libs)
  file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})

  set(file ${PROJECT_BINARY_DIR}/package/$<CONFIG>/${name}.pc)
  file(GENERATE OUTPUT ${file} CONTENT "libdir=\${pcfiledir}/..
includedir=\${libdir}/${lib_to_include}

Name: ${name}
Description: ${description}
Version: ${PROJECT_VERSION}
Requires: ${requires}
Cflags: -I\${includedir}
Libs: ${libs}
")
  install(FILES ${file} DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()
