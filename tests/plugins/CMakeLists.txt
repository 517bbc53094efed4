set(fixture_folder ${CMAKE_CURRENT_BINARY_DIR}/built)

add_library(fixture-dependency SHARED fixtures/dependency.cpp)
set_target_properties(fixture-dependency PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${fixture_folder})

# The helpers and the plugins that these tests share with the command's.
add_library(plugin-fixtures INTERFACE)
target_include_directories(plugin-fixtures INTERFACE fixtures)
target_compile_definitions(plugin-fixtures INTERFACE FIXTURE_FOLDER="${fixture_folder}"
  BUNDLED_FOLDER="${LOOPYARD_PLUGIN_OUTPUT_DIRECTORY}" MANIFEST_FOLDER="${PROJECT_SOURCE_DIR}/manifests")

# add_fixed_chooser(BUILD DEFINITION...) builds <fixture_folder>/BUILD/chooser-fixed.so.
function(add_fixed_chooser build)
  loopyard_add_plugin(fixed KIND chooser SOURCES fixtures/fixed.cpp TARGET fixture-${build}
                      DIRECTORY ${fixture_folder}/${build})
  target_compile_definitions(fixture-${build} PRIVATE ${ARGN})
  add_dependencies(plugin-fixtures fixture-${build})
endfunction()

add_fixed_chooser(first CHOSEN=0)
add_fixed_chooser(second CHOSEN=1)
add_fixed_chooser(future CHOSEN=0 FUTURE_ABI)
add_fixed_chooser(resident CHOSEN=0 RESIDENT)
add_fixed_chooser(sticky CHOSEN=0 WITH_THREAD_LOCAL)
add_fixed_chooser(dependent CHOSEN=0 WITH_DEPENDENCY)
target_link_libraries(fixture-dependent PRIVATE fixture-dependency)

add_library(fixture-linked OBJECT fixtures/fixed.cpp)
target_link_libraries(fixture-linked PRIVATE loopyard::headers)
target_compile_definitions(fixture-linked PRIVATE CHOSEN=2 LOOPYARD_PLUGIN_SYMBOL=linked_fixed_chooser)

loopyard_add_tests(plugins SOURCES apply_test.cpp engine_test.cpp loader_test.cpp manifest_test.cpp
                   LIBRARIES plugin-fixtures fixture-linked loopyard::contract)
target_include_directories(plugins-tests PRIVATE ${PROJECT_SOURCE_DIR}/plugins)

add_executable(manifest-verdicts manifest_verdicts.cpp)
target_link_libraries(manifest-verdicts PRIVATE loopyard::loopyard)
target_compile_options(manifest-verdicts PRIVATE -O0)
loopyard_add_python_test(ManifestSchema.AgreesWithTheReader plugins schema_test.py
                         $<TARGET_FILE:manifest-verdicts> ${PROJECT_SOURCE_DIR}/manifests)
