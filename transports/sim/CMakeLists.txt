loopyard_add_bundled_plugin(sim KIND transport
  SOURCES datagrams.cpp network.cpp ports.cpp scheduler.cpp sim.cpp sim_transport.cpp streams.cpp wire.cpp)
set_target_properties(transport-sim PROPERTIES UNITY_BUILD ${LOOPYARD_UNITY} UNITY_BUILD_BATCH_SIZE 0)
