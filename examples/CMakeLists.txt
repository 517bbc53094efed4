# custom_chooser and custom_transport are projects of their own, which build against an installed Loopyard.
if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

add_executable(example-chat chat/main.cpp)
add_executable(example-coroutine-client coroutine_client/main.cpp)
foreach(example example-chat example-coroutine-client)
  target_link_libraries(${example} PRIVATE loopyard::framing)
  add_dependencies(${example} loopyard-plugins)
endforeach()

loopyard_add_tests(example-chat SOURCES chat/chat_test.cpp LIBRARIES loopyard::framing loopyard::testing)
