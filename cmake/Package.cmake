# What is installed, and the .deb and the archive that CPack makes of it.

include(CMakePackageConfigHelpers)
include(${CMAKE_CURRENT_LIST_DIR}/PkgConfig.cmake)

get_property(published GLOBAL PROPERTY LOOPYARD_PUBLISHED)
target_include_directories(loopyard-headers INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
set_target_properties(loopyard PROPERTIES EXPORT_PROPERTIES LOOPYARD_PLUGINS)
install(TARGETS ${published} EXPORT loopyard-targets)
install(DIRECTORY kernel/include/ plugins/include/ transports/include/ protocols/include/ tests/kit/include/
        TYPE INCLUDE)
install(DIRECTORY manifests DESTINATION ${CMAKE_INSTALL_DATADIR}/loopyard PATTERN *.pem EXCLUDE)
install(FILES README.md CHANGELOG.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)

set(components "")
foreach(target IN LISTS published)
  get_target_property(component ${target} EXPORT_NAME)
  list(APPEND components ${component})
  if(NOT target STREQUAL "loopyard-cli")
    loopyard_install_pkg_config(${target})
  endif()
endforeach()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/loopyard)
install(EXPORT loopyard-targets NAMESPACE loopyard:: DESTINATION ${package_folder})
configure_file(cmake/loopyard-config.cmake.in package/loopyard-config.cmake @ONLY)
write_basic_package_version_file(package/loopyard-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/LoopyardAddPlugin.cmake cmake/plugin.map ${PROJECT_BINARY_DIR}/package/loopyard-config.cmake
              ${PROJECT_BINARY_DIR}/package/loopyard-config-version.cmake
        DESTINATION ${package_folder})

if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

set(CPACK_PACKAGE_CONTACT "The Loopyard project" CACHE STRING "The Maintainer field of the .deb")
set(CPACK_GENERATOR TGZ)
if(EXISTS /etc/debian_version)
  list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_PACKAGE_FILE_NAME loopyard-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_IGNORE_FILES "^${PROJECT_SOURCE_DIR}/(build|[.]git$|[.]git/)" "[.]pem$")

# Whatever the packager's umask: the engine refuses a plugin in a folder that everyone can write.
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "C++20 libraries, their headers, and transports and choosers as plugins.")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS libgtest-dev)

# dpkg-shlibdeps names what the shared libraries need. The headers need JSON, and archives need what they leave unlinked.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "nlohmann-json3-dev (>= 3.11)")
if(LOOPYARD_STATIC)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS OFF)
  string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", libssl-dev, liburing-dev, libwslay-dev")
endif()
include(CPack)
