#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include "channel_test.hpp"

namespace channel_tests::registration {

struct Registration : ChannelTest {};
LOOPYARD_ON_EVERY_TRANSPORT(Registration);

TEST_P(Registration, FailsForAChannelThatIsRegisteredOrClosed) {
  const Pair pair = connected_pair();
  EXPECT_EQ(error_of(group().register_channel(pair.client)), Errc::already_registered);
  EXPECT_TRUE(pair.client.is_active());
  await(pair.client.close());
  EXPECT_EQ(error_of(group().register_channel(pair.client)), Errc::channel_closed);
}

TEST_P(Registration, ADeregisteredChannelStaysOpenAndCarriesOnOnAnyLoop) {
  const Pair pair = connected_pair({.server = {.pipeline = with<Echo>(), .loops = &group()[0]}});
  const Future<void> left = on_loop(pair.server, [&] {
    Future<void> leaving = pair.server.deregister();
    EXPECT_FALSE(leaving.is_done() || pair.server.seen->saw("unregistered")) << "it takes effect later";
    return leaving;
  });
  await(left);
  EXPECT_TRUE(pair.server.is_open() && !pair.server.is_registered());
  EXPECT_EQ(error_of(pair.server.deregister()), Errc::not_registered);

  pair.server.write("parked ");
  await(pair.client.write_and_flush("unread"));
  let_loops_turn();
  EXPECT_EQ(pair.server.seen->size() + pair.client.seen->size(), 0U);

  await(group()[1].register_channel(pair.server));
  EXPECT_TRUE(receives(pair.client, "parked unread"));
  EXPECT_EQ(&pair.server.loop(), &group()[1]);
  EXPECT_EQ(pair.server.seen->count("registered"), 2U);
  EXPECT_EQ(pair.server.seen->count("unregistered"), 1U);
  EXPECT_EQ(pair.server.seen->count("active"), 1U);
}

TEST_P(Registration, ClosingADeregisteredChannelStillSendsItsWritesAndTellsItsHandlers) {
  const Pair pair = connected_pair();
  await(pair.server.deregister());
  pair.server.write("parting");
  await(pair.server.close());
  EXPECT_TRUE(receives(pair.client, "parting"));
  EXPECT_TRUE(sees(pair.server, "inactive"));
}

TEST_P(Registration, ADeregisteredChannelCanBeClosedAfterItsEngine) {
  const Pair pair = connected_pair({.client = {{.close_grace = 0ms}}});
  await(pair.server.deregister());
  const Future<void> parked = pair.server.write_and_flush("never sent");
  stop_engine();
  EXPECT_TRUE(pair.server.close().is_success());
  EXPECT_EQ(parked.failure().code(), Errc::channel_closed);
}

TEST_P(Registration, ALoopThatHasShutDownClosesTheChannelThatItRefuses) {
  EventLoopGroup& ended = add_group("ended");
  const Pair pair = connected_pair();
  await(ended.shutdown_gracefully(0s, 1s));
  await(pair.server.deregister());
  const Future<void> refused = await(group().submit([&] { return ended.register_channel(pair.server); }));
  EXPECT_THROW(await(refused), RejectedExecution);
  EXPECT_FALSE(pair.server.is_open());
  EXPECT_TRUE(sees(pair.client, "inactive"));
}

struct AdoptedSockets : ChannelTest {
  /// Two channels on a blocking socket pair, which have recorders and no loop.
  [[nodiscard]] std::array<End, 2> adopt_pair() {
    EXPECT_EQ(::socketpair(AF_UNIX, SOCK_STREAM, 0, descriptors.data()), 0);
    std::array<End, 2> ends;
    for (std::size_t side = 0; side < 2; ++side) {
      ends[side] = {Channel::from_socket(descriptors[side]), std::make_shared<Record>()};
      ends[side].pipeline().emplace_back<Recorder<>>(ends[side].seen);
    }
    return ends;
  }

  std::array<int, 2> descriptors{};
};
LOOPYARD_ON_EVERY_TRANSPORT(AdoptedSockets);

TEST_P(AdoptedSockets, AreServedOnlyByATransportOfTheSystem) {
  const auto ends = adopt_pair();
  const std::string sent = numbered_bytes(megabyte);
  ends[0].write(sent);
  EXPECT_THAT(ends[0].seen->events(), IsEmpty());
  const Future<void> on_group = group().register_channel(ends[0]);
  if (!group().capabilities().system_sockets) {
    EXPECT_EQ(error_of(on_group), Errc::wrong_transport);
    EXPECT_TRUE(ends[0].is_open() && !ends[0].is_registered());
    return await(ends[0].close());
  }
  await(on_group);
  await(group()[1].register_channel(ends[1]));
  EXPECT_TRUE(receives(ends[1], sent));
  EXPECT_EQ(ends[0].remote_address().family, Family::unix_domain);
  EXPECT_NE(::fcntl(descriptors[0], F_GETFD) & FD_CLOEXEC, 0);
}

struct SystemSockets : AdoptedSockets {};
LOOPYARD_ON_SYSTEM_TRANSPORTS(SystemSockets);

TEST_P(SystemSockets, HandlersAreAddedThenThePromiseSucceedsThenTheyAreTold) {
  const auto ends = adopt_pair();
  const std::array<EventExecutor*, 2> targets{&group(), &group()[1]};
  for (std::size_t side = 0; side < 2; ++side) {
    const End& end = ends[side];
    const Promise<void> promise;
    promise.future().add_listener([end] { end.seen->note(end.is_active() ? "succeeded" : "not yet connected"); });
    await(targets[side]->register_channel(end, promise));
    ASSERT_TRUE(sees(end, "active"));
    EXPECT_THAT(end.seen->events(), ElementsAre("added", "succeeded", "registered", "active"));
  }
}

TEST_P(SystemSockets, ACancelledPromiseRegistersNothing) {
  const auto ends = adopt_pair();
  const Promise<void> promise;
  promise.future().cancel();
  EXPECT_TRUE(group().register_channel(ends[0], promise).is_cancelled());
  EXPECT_FALSE(ends[0].is_registered());
}

TEST_P(SystemSockets, OneThatNeverHadALoopIsClosedByCloseOrByDroppingIt) {
  for (const bool closes : {true, false}) {
    auto ends = adopt_pair();
    await(group().register_channel(ends[1]));
    const Future<void> unsent = ends[0].write_and_flush("x");
    if (closes) {
      await(ends[0].close());
      EXPECT_EQ(error_of(unsent), Errc::channel_closed);
    } else {
      ends[0] = {};
      EXPECT_TRUE(settled(unsent).failure());
    }
    EXPECT_TRUE(sees(ends[1], "inactive"));
  }
}

TEST_P(SystemSockets, ADescriptorThatIsNoSocketFailsTheRegistration) {
  EXPECT_THROW(static_cast<void>(Channel::from_socket(-1)), std::invalid_argument);
  ASSERT_EQ(::pipe(descriptors.data()), 0);
  const Channel channel = Channel::from_socket(descriptors[0]);
  EXPECT_EQ(error_of(group().register_channel(channel)), std::errc::not_a_socket);
  await(channel.close_future());
  ::close(descriptors[1]);
}

}  // namespace channel_tests::registration
