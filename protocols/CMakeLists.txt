install(DIRECTORY include/ TYPE INCLUDE)

add_library(loopyard-framing SHARED framing/length_field.cpp)
add_library(loopyard::framing ALIAS loopyard-framing)
set_target_properties(loopyard-framing PROPERTIES EXPORT_NAME framing)
target_include_directories(loopyard-framing PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(loopyard-framing PUBLIC loopyard::loopyard PRIVATE fmt::fmt)
loopyard_shared_library(loopyard-framing)
install(TARGETS loopyard-framing EXPORT loopyard-targets)
