# Builds the manual's C++, runs the tests that it shows, and checks its manifests and links.
find_package(Python3 3.9 QUIET COMPONENTS Interpreter)
if(LOOPYARD_SANITIZE)
  return()
elseif(NOT Python3_FOUND OR NOT TARGET loopyard::tls OR NOT TARGET loopyard::websocket)
  message(STATUS "The manual is not tested: that needs Python 3.9, loopyard::tls and loopyard::websocket")
  return()
endif()

file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/*.md)
list(PREPEND pages ${PROJECT_SOURCE_DIR}/README.md)
set(python ${Python3_EXECUTABLE} -B)
add_test(NAME Manual.HasNoBrokenLinkOrUnmarkedBlock
         COMMAND ${python} ${CMAKE_CURRENT_SOURCE_DIR}/pages_test.py ${pages})
set_tests_properties(Manual.HasNoBrokenLinkOrUnmarkedBlock PROPERTIES LABELS docs)

# The pages decide which targets there are, so a change to one configures again.
set(extracted ${CMAKE_CURRENT_BINARY_DIR}/extracted)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages} extract.py pages.py)
execute_process(COMMAND ${python} ${CMAKE_CURRENT_SOURCE_DIR}/extract.py ${extracted} ${pages}
                COMMAND_ERROR_IS_FATAL ANY)

set(libraries loopyard::admin loopyard::framing loopyard::tls loopyard::websocket)
loopyard_add_tests(docs SOURCES manifests_test.cpp LIBRARIES docs-fragments ${libraries} loopyard::testing)
target_compile_definitions(docs-tests PRIVATE LOOPYARD_EXTRACTED="${extracted}")

# Examples are written to be short, so clang-tidy is not shown them.
set(CMAKE_EXPORT_COMPILE_COMMANDS OFF)

# A fragment may leave a variable unused, or declare one that is also given. After #line, g++ takes it for a header.
add_library(docs-fragments OBJECT ${extracted}/fragments.cpp)
target_include_directories(docs-fragments PRIVATE .)
target_link_libraries(docs-fragments PRIVATE ${libraries} loopyard::testing)
target_compile_options(docs-fragments PRIVATE -O0 -Werror -Wno-shadow -Wno-unused-variable -Wno-unused-parameter
                       $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)

file(GLOB sources ${extracted}/program-*.cpp ${extracted}/plugin-*.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  if(name MATCHES "^program")
    add_executable(docs-${name} ${source})
    target_link_libraries(docs-${name} PRIVATE ${libraries})
    set_target_properties(docs-${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  else()
    add_library(docs-${name} OBJECT ${source})
    target_link_libraries(docs-${name} PRIVATE loopyard::headers)
  endif()
  target_compile_options(docs-${name} PRIVATE -O0 -Werror)
  add_dependencies(docs-tests docs-${name})
endforeach()
