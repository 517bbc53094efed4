# The benchmark's programs. scripts/bench builds them and starts runner/run.py, which finds them by name.

find_package(Threads REQUIRED)
find_package(Boost 1.74 REQUIRED)
find_package(OpenSSL 3.0 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(bench_liburing REQUIRED IMPORTED_TARGET liburing>=2.3)
pkg_check_modules(bench_libuv REQUIRED IMPORTED_TARGET libuv)
pkg_check_modules(bench_libevent REQUIRED IMPORTED_TARGET libevent_core libevent_pthreads)

add_custom_target(bench)

# bench_program(NAME SOURCE [LIBRARY...]) builds bench-NAME.
function(bench_program name source)
  add_executable(bench-${name} ${source})
  target_include_directories(bench-${name} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(bench-${name} PRIVATE Threads::Threads ${ARGN})
  add_dependencies(bench bench-${name})
endfunction()

bench_program(swap            live/swap.cpp        loopyard::loopyard fmt::fmt)
bench_program(balance         live/balance.cpp     loopyard::loopyard fmt::fmt)
bench_program(load            load/main.cpp        OpenSSL::SSL)
bench_program(loopyard-server servers/loopyard.cpp loopyard::framing loopyard::websocket)
bench_program(epoll-server    servers/epoll.cpp)
bench_program(io_uring-server servers/io_uring.cpp PkgConfig::bench_liburing)
bench_program(asio-server     servers/asio.cpp     Boost::headers)
bench_program(libuv-server    servers/libuv.cpp    PkgConfig::bench_libuv)
bench_program(libevent-server servers/libevent.cpp PkgConfig::bench_libevent)
bench_program(loopyard-tls    servers/loopyard_tls.cpp loopyard::tls)
bench_program(asio-tls        servers/asio_tls.cpp Boost::headers OpenSSL::SSL)
bench_program(loopyard-tasks  tasks/loopyard.cpp   loopyard::framing)
bench_program(asio-tasks      tasks/asio.cpp       Boost::headers)
bench_program(libuv-tasks     tasks/libuv.cpp      PkgConfig::bench_libuv)
bench_program(libevent-tasks  tasks/libevent.cpp   PkgConfig::bench_libevent)

# Boost 1.74 does not know that clang has standard coroutines.
target_compile_definitions(bench-asio-tasks PRIVATE BOOST_ASIO_HAS_CO_AWAIT=1 BOOST_ASIO_HAS_STD_COROUTINE=1)

# proxy_program(NAME PROGRAM) writes bench-NAME-proxy, which takes its upstream's address.
function(proxy_program name program)
  file(GENERATE OUTPUT ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/bench-${name}-proxy
       CONTENT "#!/bin/sh\nexec python3 '${CMAKE_CURRENT_SOURCE_DIR}/servers/proxy.py' ${name} '${program}' \"$@\"\n"
       FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
endfunction()

proxy_program(loopyard $<TARGET_FILE:loopyard-cli>)
add_dependencies(bench loopyard-cli)
find_program(BENCH_HAPROXY haproxy PATHS /usr/sbin)
if(BENCH_HAPROXY)
  proxy_program(haproxy ${BENCH_HAPROXY})
endif()

# Netty is optional, so that checking the C++ needs no JDK. The runner says which contenders were not built.
find_package(Java 17 QUIET COMPONENTS Development)
include(UseJava)
set(netty_jars "")
foreach(jar netty-common netty-buffer netty-resolver netty-transport netty-codec netty-handler netty-codec-http
            jctools-core)
  find_jar(BENCH_JAR_${jar} ${jar})
  list(APPEND netty_jars ${BENCH_JAR_${jar}})
endforeach()
if(NOT Java_FOUND OR netty_jars MATCHES "NOTFOUND")
  message(STATUS "Benchmarks without Netty: it needs a JDK (17 or later) and libnetty-java")
  return()
endif()

add_jar(bench-netty SOURCES servers/NettyServer.java servers/NettyHttp.java tasks/NettyTasks.java
        tasks/NettyClients.java INCLUDE_JARS ${netty_jars})
add_dependencies(bench bench-netty)

# netty_program(NAME CLASS JVM_OPTIONS) writes bench-NAME, a script that starts like any other contender.
# The opened modules let Netty take its fast paths for direct buffers and selected keys.
function(netty_program name class jvm_options)
  list(JOIN netty_jars ":" class_path)
  file(GENERATE OUTPUT ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/bench-${name}
       CONTENT "#!/bin/sh
exec '${Java_JAVA_EXECUTABLE}' -XX:-UsePerfData ${jvm_options} \\
  --add-opens java.base/java.nio=ALL-UNNAMED --add-opens java.base/sun.nio.ch=ALL-UNNAMED \\
  -Dio.netty.tryReflectionSetAccessible=true -Dio.netty.leakDetection.level=disabled \\
  -Dio.netty.buffer.checkAccessible=false -Dio.netty.buffer.checkBounds=false \\
  -cp '$<TARGET_PROPERTY:bench-netty,JAR_FILE>:${class_path}' ${class} \"$@\"
"
       FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
endfunction()

netty_program(netty-server NettyServer "-XX:+UseSerialGC")
netty_program(netty-tasks  NettyTasks  "-XX:+UseParallelGC -Xms2g -Xmn1g -XX:+AlwaysPreTouch")
