find_package(nlohmann_json 3.11 REQUIRED)
loopyard_add_bundled_plugin(sim KIND transport
  SOURCES datagrams.cpp network.cpp ports.cpp scheduler.cpp sim.cpp sim_transport.cpp streams.cpp wire.cpp
  LIBRARIES nlohmann_json::nlohmann_json)
set_target_properties(transport-sim PROPERTIES UNITY_BUILD ${LOOPYARD_UNITY} UNITY_BUILD_BATCH_SIZE 0)
