find_package(CLI11 2.1 CONFIG REQUIRED)

add_executable(loopyard-cli main.cpp entrance.cpp isolated.cpp list_plugins.cpp proxy.cpp serve.cpp services.cpp verify.cpp)
add_executable(loopyard::cli ALIAS loopyard-cli)
set_target_properties(loopyard-cli PROPERTIES OUTPUT_NAME loopyard EXPORT_NAME cli UNITY_BUILD ${LOOPYARD_UNITY})
target_link_libraries(loopyard-cli PRIVATE loopyard::loopyard loopyard::framing loopyard::contract CLI11::CLI11 fmt::fmt)
add_dependencies(loopyard-cli loopyard-plugins)

target_link_libraries(loopyard-cli PRIVATE $<TARGET_NAME_IF_EXISTS:loopyard::tls>)
target_compile_definitions(loopyard-cli PRIVATE LOOPYARD_HAS_TLS=$<TARGET_EXISTS:loopyard::tls>)

target_sources(loopyard-cli PRIVATE http.cpp)
target_link_libraries(loopyard-cli PRIVATE loopyard::http $<TARGET_NAME_IF_EXISTS:loopyard::websocket>)
target_compile_definitions(loopyard-cli PRIVATE LOOPYARD_HAS_WEBSOCKET=$<TARGET_EXISTS:loopyard::websocket>)

# Parsing the arguments happens once, and optimising the parser would take longer than compiling all the rest.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)

install(TARGETS loopyard-cli EXPORT loopyard-targets)
