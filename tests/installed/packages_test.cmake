# Packs BUILD. Then serves an echo from the unpacked .deb through find_package, and from the archive through pkg-config.
cmake_minimum_required(VERSION 3.22)
include(${CMAKE_CURRENT_LIST_DIR}/support.cmake)

run(${CMAKE_CPACK_COMMAND} --config ${BUILD}/CPackConfig.cmake -B ${work}/packages)
set(echoes "echoed on epoll with power_of_two echoed on poll with power_of_two echoed on poll with hash")

file(GLOB deb ${work}/packages/*.deb)
run(dpkg-deb --field ${deb} Depends)
foreach(package libfmt libssl libstdc liburing libwslay nlohmann-json3-dev)
  expect(${package})
endforeach()
expect_no("loopyard|boost")
run(dpkg-deb --extract ${deb} deb)
build(tests/installed/users_echo found -DCMAKE_PREFIX_PATH=${work}/deb/usr)
run(found/echo transport=poll chooser=hash)
expect("${echoes}")
run(deb/usr/${CMAKE_INSTALL_BINDIR}/loopyard check deb/usr/share/loopyard/manifests/http.json)
file(REMOVE_RECURSE ${work}/deb)

file(GLOB archive ${work}/packages/*.tar.gz)
run(mkdir archive)
run(tar --extract --file ${archive} --directory archive --strip-components 1)
set(libraries ${work}/archive/${CMAKE_INSTALL_LIBDIR})
set(ENV{PKG_CONFIG_PATH} ${libraries}/pkgconfig)

function(ask_pkg_config)
  run(pkg-config ${ARGN})
  separate_arguments(flags UNIX_COMMAND "${output}")
  set(flags ${flags} PARENT_SCOPE)
endfunction()

ask_pkg_config(--libs-only-l loopyard-websocket)
if(NOT flags STREQUAL "-lloopyard-websocket;-lloopyard-http;-lloopyard")
  fail("loopyard-websocket.pc gives ${flags}")
endif()

ask_pkg_config(--cflags loopyard)
run(${CMAKE_CXX_COMPILER} -std=c++20 ${flags} -c sources/tests/installed/users_echo/echo.cpp)

# Each library has a file, and a program that takes all of that library links and runs.
file(GLOB files RELATIVE ${libraries} ${libraries}/lib*.so ${libraries}/lib*.a)
list(TRANSFORM files REPLACE "^lib(.*)\\.[a-z]+$" "\\1" OUTPUT_VARIABLE modules)
if(NOT loopyard-tls IN_LIST modules)
  fail("The archive has only ${modules}")
endif()
foreach(module IN LISTS modules)
  ask_pkg_config(--libs ${module} loopyard)
  run(${CMAKE_CXX_COMPILER} echo.o -o echo -Wl,--no-as-needed,--whole-archive,-l${module},--no-whole-archive ${flags}
      -Wl,-rpath,${libraries})
  run(./echo transport=poll chooser=hash)
  expect("${echoes}")
endforeach()

file(REMOVE_RECURSE ${work})
