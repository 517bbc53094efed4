foreach(chooser IN ITEMS auto_scale hash least_busy least_connections power_of_two round_robin)
  loopyard_add_bundled_plugin(${chooser} KIND chooser SOURCES ${chooser}.cpp)
endforeach()
