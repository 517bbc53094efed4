#include "../channel/channel_test.hpp"

namespace connection_limit_tests {

using namespace channel_tests;

struct ConnectionLimit : ChannelTest {
  /// Connects `count` clients to a server of three seats, and passes them all through it.
  void pass_through(const Server& server, std::size_t count) {
    std::vector<End> clients;
    while (clients.size() < count) {
      clients.push_back(connect(server.local_address()));
      clients.back().write("hello");
    }
    std::deque<End> seated{accepted(), accepted()};
    for (std::size_t served = 2; served < count; ++served) {
      seated.push_back(accepted());
      if (served == 4) swap_transport();
      let_loops_turn();
      ASSERT_EQ(newly_accepted(), 0U);
      ASSERT_EQ(server.connections(), 3U);
      ASSERT_TRUE(receives(seated.back(), "hello")) << "what a client sent while it waited is not lost";
      await(seated.front().abort());
      seated.pop_front();
    }
    for (const End& end : seated) await(end.abort());
    EXPECT_EQ(server.connections(), 0U);
    EXPECT_THAT(log().count("has reached its max_connections of 3"), ::testing::AnyOf(1U, 2U)) << "once a listener";
  }
};
LOOPYARD_ON_EVERY_TRANSPORT(ConnectionLimit);

TEST_P(ConnectionLimit, MakesNewcomersWaitForASeat) {
  pass_through(await(recording_server().max_connections(3).bind("127.0.0.1:0")), 10);
}

TEST_P(ConnectionLimit, HoldsForAllOfAServersListenersTogether) {
  pass_through(await(recording_server().max_connections(3).listener_per_loop().bind("127.0.0.1:0")), 10);
}

TEST_P(ConnectionLimit, FreesTheSeatOfAChannelThatFailsToStartOrIsDroppedOpen) {
  std::atomic<int> arrivals{0};
  const auto fail_the_first = [&](Pipeline& /*pipeline*/) {
    if (++arrivals == 1) throw Error("no");
  };
  const Server server = await(recording_server({.pipeline = fail_the_first}).max_connections(1).bind("127.0.0.1:0"));
  for (int client = 0; client < 3; ++client) await(Bootstrap(group()).connect(server.local_address()));
  {
    const End dropped = accepted();
    await(dropped.deregister());
    EXPECT_EQ(server.connections(), 1U);
  }
  EXPECT_TRUE(accepted().is_active());
  EXPECT_EQ(arrivals, 3);
  stop_engine();
}

TEST_P(ConnectionLimit, HasADefaultAndCanBeLifted) {
  EXPECT_EQ(await(recording_server().bind("127.0.0.1:0")).max_connections(), 65536U);
  const Server server = await(recording_server().max_connections(0).bind("127.0.0.1:0"));
  const End client = connect(server.local_address());
  EXPECT_TRUE(accepted().is_active());
  EXPECT_EQ(server.connections(), 1U);
}

}  // namespace connection_limit_tests
