# Each builds its plugin where the system has what it needs.
foreach(transport epoll io_uring kqueue poll sim)
  add_subdirectory(${transport})
endforeach()
