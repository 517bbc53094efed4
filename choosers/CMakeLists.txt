foreach(chooser IN ITEMS power_of_two round_robin)
  loopyard_add_bundled_plugin(${chooser} KIND chooser SOURCES ${chooser}.cpp)
endforeach()
