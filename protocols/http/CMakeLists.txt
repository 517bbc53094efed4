find_package(Boost 1.74 REQUIRED)

add_library(loopyard-http SHARED codec_input.cpp codec_output.cpp request.cpp request_reader.cpp response.cpp)
add_library(loopyard::http ALIAS loopyard-http)
set_target_properties(loopyard-http PROPERTIES EXPORT_NAME http UNITY_BUILD ${LOOPYARD_UNITY})
target_include_directories(loopyard-http PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/protocols/include>)
target_link_libraries(loopyard-http PUBLIC loopyard::loopyard PRIVATE Boost::headers fmt::fmt)
loopyard_shared_library(loopyard-http)
install(TARGETS loopyard-http EXPORT loopyard-targets)

# Otherwise Boost 1.74 reaches for std::result_of, which libc++ has dropped from C++20.
target_compile_definitions(loopyard-http PRIVATE BOOST_ASIO_HAS_STD_INVOKE_RESULT=1)
