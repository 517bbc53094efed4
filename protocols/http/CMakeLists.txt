loopyard_add_protocol(http DESCRIPTION "HTTP/1.1"
  SOURCES codec_input.cpp codec_output.cpp request.cpp request_reader.cpp response.cpp
  PRIVATE Boost::headers fmt::fmt)

# Otherwise Boost 1.74 reaches for std::result_of, which libc++ has dropped from C++20.
target_compile_definitions(loopyard-http PRIVATE BOOST_ASIO_HAS_STD_INVOKE_RESULT=1)
