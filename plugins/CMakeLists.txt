find_package(Boost 1.74 CONFIG REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)

target_sources(loopyard PRIVATE version.cpp)
target_link_libraries(loopyard PRIVATE Boost::headers ${CMAKE_DL_LIBS})
target_link_libraries(loopyard-headers INTERFACE nlohmann_json::nlohmann_json)
set_source_files_properties(version.cpp TARGET_DIRECTORY loopyard
                            PROPERTIES COMPILE_DEFINITIONS LOOPYARD_VERSION="${PROJECT_VERSION}")
