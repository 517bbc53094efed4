# Each subfolder builds its plugin where the system has what it needs.
file(GLOB transport_lists CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(transport_list IN LISTS transport_lists)
  get_filename_component(transport_folder ${transport_list} DIRECTORY)
  add_subdirectory(${transport_folder})
endforeach()
