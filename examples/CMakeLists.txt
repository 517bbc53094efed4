# custom_chooser and custom_transport are projects of their own, which build against an installed Loopyard.

add_executable(example-chat chat/main.cpp)
add_executable(example-coroutine-client coroutine_client/main.cpp)
add_executable(example-key-value key_value/main.cpp)
foreach(example example-chat example-coroutine-client example-key-value)
  target_link_libraries(${example} PRIVATE loopyard::framing)
  add_dependencies(${example} loopyard-plugins)
endforeach()

loopyard_add_tests(examples SOURCES chat/chat_test.cpp key_value/key_value_test.cpp
                   LIBRARIES loopyard::framing loopyard::testing)
