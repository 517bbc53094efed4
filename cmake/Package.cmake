# What find_package(loopyard) finds. Other folders add their libraries to the export set loopyard-targets.

include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/loopyard)

install(TARGETS loopyard loopyard-headers EXPORT loopyard-targets)
install(EXPORT loopyard-targets NAMESPACE loopyard:: DESTINATION ${package_folder})

write_basic_package_version_file(package/loopyard-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/loopyard-config.cmake cmake/LoopyardAddPlugin.cmake cmake/plugin.map
              ${PROJECT_BINARY_DIR}/package/loopyard-config-version.cmake
        DESTINATION ${package_folder})
install(DIRECTORY manifests DESTINATION ${CMAKE_INSTALL_DATADIR}/loopyard PATTERN *.pem EXCLUDE)
