# Never built: it puts these sources in compile_commands.json, for clang-tidy.
add_library(installed-sources OBJECT EXCLUDE_FROM_ALL users_echo/echo.cpp users_fetch/last.cpp users_test/echo_test.cpp
  ${PROJECT_SOURCE_DIR}/examples/custom_chooser/weighted.cpp ${PROJECT_SOURCE_DIR}/examples/custom_transport/select.cpp)
target_link_libraries(installed-sources PRIVATE loopyard::testing)

set(has_every_protocol OFF)
if(TARGET loopyard::tls AND TARGET loopyard::websocket)
  set(has_every_protocol ON)
  target_sources(installed-sources PRIVATE users_protocols/secure_echo.cpp)
  target_link_libraries(installed-sources PRIVATE loopyard::framing loopyard::tls loopyard::websocket)
endif()

# A user's project is built without sanitizers, and could not load a library that has them.
if(LOOPYARD_INSTALL AND NOT LOOPYARD_SANITIZE)
  add_test(NAME Installed.ServesTheExamplesAndAUsersTest
           COMMAND ${CMAKE_COMMAND} -DBUILD=${PROJECT_BINARY_DIR} -DHAS_EVERY_PROTOCOL=${has_every_protocol}
                   -P ${CMAKE_CURRENT_SOURCE_DIR}/installed_test.cmake)
  set_tests_properties(Installed.ServesTheExamplesAndAUsersTest PROPERTIES TIMEOUT 600 LABELS installed)
endif()

# packages_test.cmake and fetched_test.cmake take minutes and need Debian's tools, so scripts/check-packages runs them.
