#include <thread>

#include "traffic.hpp"

namespace hand_over_tests {
namespace {

struct Move : ChannelTest {
  const std::string large = numbered_bytes(megabyte / 2);
};
LOOPYARD_ON_EVERY_TRANSPORT(Move);

TEST_P(Move, TakesTheChannelsTimersExecutorAndFuturesAlong) {
  const End channel = connected_pair().server;
  EventLoop& source = channel.loop();
  EventLoop& target = other_loop(channel);
  const std::size_t there_before = target.stats().channels;
  const auto where = [](const Promise<EventLoop*>& found) {
    return [found] { found.try_success(EventLoop::current()); };
  };
  const auto timer = group().make_promise<EventLoop*>();
  const auto listener = group().make_promise<EventLoop*>();
  const auto task = group().make_promise<EventLoop*>();
  Executor& executor = channel.executor();
  const Promise<void> promise = channel.make_promise();
  promise.future().add_listener(where(listener));
  const Future<void> distant = channel.schedule([] {}, 1h);

  await(on_loop(channel, [&] {
    channel.schedule(where(timer), 50ms);
    return channel.move_to(target);
  }));
  promise.try_success();
  executor.execute(where(task));

  EXPECT_EQ(&channel.loop(), &target);
  EXPECT_EQ(await(listener.future()), &target);
  EXPECT_EQ(await(task.future()), &target);
  await(timer.future());  // wherever it was by then
  EXPECT_TRUE(run_until([&] { return source.stats().timers == 0 && target.stats().timers == 1; }));
  EXPECT_EQ(target.stats().channels, there_before + 1);
  EXPECT_THAT(channel.seen->events(),
              ::testing::IsSupersetOf({"added", "registered", "active", "unregistered", "registered"}));
  EXPECT_EQ(channel.seen->count("active"), 1U);

  await(channel.abort());
  EXPECT_TRUE(settled(distant).is_cancelled());
}

TEST_P(Move, TakesQueuedOutputAndHeldInputAlong) {
  const Pair pair =
      connected_pair({.server = {.pipeline = with<OnRead>([first = true](auto& context, ByteView) mutable {
                                   if (std::exchange(first, false)) context.pause_reading();
                                 })},
                      .client = {{.auto_read = false}},
                      .socket_buffer_bytes = small_buffers});
  pair.client.write(large);
  ASSERT_TRUE(sees(pair.server, "read"));
  const Future<void> written = pair.server.write_and_flush(large);
  await(pair.server.move_to(other_loop(pair.server)));
  ASSERT_GT(pair.server.queued_bytes(), 0U);

  pair.client.resume_reading();
  EXPECT_TRUE(receives(pair.client, large));
  await(written);
  EXPECT_EQ(pair.server.seen->reads(), 1U) << "the pause must move too";
  pair.server.resume_reading();
  EXPECT_TRUE(receives(pair.server, large));
}

TEST_P(Move, KeepsEveryByteFlowingBetweenGroupsOnOtherTransports) {
  if (network() != nullptr) network()->set_faults({.latency = 100us, .short_reads = 0.2});
  const Traffic traffic(*this, 2);
  for (const std::string& name : is_simulated() ? std::vector<std::string>{"sim"} : usable_system_transports()) {
    EventLoop& abroad = add_group(name, {.transport = name})[0];
    for (EventLoop* target : {&abroad, &group()[0], &abroad, &group()[1]}) {
      for (const Channel& channel : traffic.channels()) await(channel.move_to(*target));
      ASSERT_TRUE(traffic.flows());
    }
  }
  EXPECT_TRUE(traffic.ends_intact());
}

TEST_P(Move, TakesItsTurnInTheOrderAskedFor) {
  EventLoopGroup& stops = add_group("stops", {.threads = 3});
  struct AsksOnLeaving : EventHandler {
    explicit AsksOnLeaving(EventLoop* stop) : last_stop(stop) {}
    void on_unregistered(Context& context) override {
      if (last_stop != nullptr) context.channel().move_to(*std::exchange(last_stop, nullptr));
    }
    EventLoop* last_stop;
  };
  const End channel = connected_pair({.server = {.pipeline = with<AsksOnLeaving>(&stops[2])}}).server;

  on_loop(channel, [&] {
    channel.move_to(stops[0]);
    channel.move_to(stops[1]);
  });
  ASSERT_TRUE(sees(channel, "registered", 4));
  EXPECT_EQ(&channel.loop(), &stops[2]);
}

TEST_P(Move, ThatWaitedForAnotherDoesNotKeepTheChannelAlive) {
  const Server server = await(ServerBootstrap(group(), group()).child_pipeline(with<Echo>()).bind("127.0.0.1:0"));
  std::weak_ptr<int> attribute;
  {
    const Channel channel = await(Bootstrap(group()).connect(server.local_address()));
    const auto owned = std::make_shared<int>();
    channel.set_attribute("owned", owned);
    attribute = owned;
    await(on_loop(channel, [&] {
      for (std::size_t hop = 0; hop < 100; ++hop) channel.move_to(group()[hop % 2]);
      return channel.move_to(group()[0]);
    }));
    EXPECT_EQ(&channel.loop(), &group()[0]);
    await(channel.close());
  }
  EXPECT_TRUE(run_until([&] { return attribute.expired(); }));
}

TEST_P(Move, TakesACoupledChannelAlongWithItsBackPressure) {
  EventLoop& source = group()[0];
  const Pair out = connected_pair(
      {.server = {{.auto_read = false}}, .client = {.loops = &source}, .socket_buffer_bytes = small_buffers});
  const auto forward = [to = out.client](auto& /*context*/, ByteView data) { to.write(data); };
  const Pair in = connected_pair(
      {.server = {.pipeline = with<OnRead>(forward), .loops = &source}, .socket_buffer_bytes = small_buffers});
  await(in.server.couple(out.client));
  in.client.write(large);
  ASSERT_TRUE(sees(out.client, "unwritable"));

  await(out.client.move_to(group()[1]));
  EXPECT_EQ(&in.server.loop(), &group()[1]);
  let_loops_turn();
  EXPECT_LT(in.server.seen->size(), large.size());

  out.server.resume_reading();
  for (std::size_t round = 0; round < 10; ++round) await(in.server.move_to(group()[round % 2]));
  EXPECT_EQ(&in.server.loop(), &out.client.loop());
  EXPECT_TRUE(receives(out.server, large));
}

TEST_P(Move, IsRefusedByALoopThatIsShuttingDownAndForAClosedChannel) {
  const Pair pair = connected_pair({.server = {.pipeline = with<Echo>()}});
  EventLoop& source = pair.server.loop();
  EventLoopGroup& ending = add_group("ending");
  ending.shutdown_gracefully(0s, 1s);
  EXPECT_EQ(error_of(pair.server.move_to(ending[0])), Errc::loop_shut_down);
  EXPECT_EQ(&pair.server.loop(), &source);
  pair.client.write("stayed");
  EXPECT_TRUE(receives(pair.client, "stayed"));

  const Future<void> overtaken = on_loop(pair.server, [&] {
    const Future<void> moved = pair.server.move_to(other_loop(pair.server));
    pair.server.abort();
    return moved;
  });
  EXPECT_EQ(error_of(overtaken), Errc::channel_closed);
  EXPECT_TRUE(sees(pair.server, "removed"));
  EXPECT_EQ(error_of(pair.server.move_to(source)), Errc::channel_closed);
}

struct ThreadedMove : Move {};
LOOPYARD_ON_SYSTEM_TRANSPORTS(ThreadedMove);

TEST_P(ThreadedMove, KeepsWritesFromOtherThreadsInOrder) {
  const Pair pair = connected_pair();
  std::atomic<int> moves{0};
  std::string sent;
  std::jthread writer([&](const std::stop_token& stop) {
    for (int last = -1; !stop.stop_requested(); std::this_thread::yield()) {
      if (std::exchange(last, moves.load()) == moves) continue;
      for (int count = 0; count < 50; ++count) {
        sent += numbered_bytes(8, sent.size());
        pair.client.write(sent.substr(sent.size() - 8));
      }
    }
  });
  while (moves < 100 || pair.server.seen->size() < 10'000) {
    const Future<void> moved = pair.client.move_to(other_loop(pair.client));
    ++moves;
    await(moved);
  }
  writer.request_stop();
  writer.join();
  EXPECT_TRUE(receives(pair.server, sent));
}

TEST_P(ThreadedMove, IsNotHeldUpByWritesThatAreRefused) {
  const Pair pair = connected_pair({.server = not_reading,
                                    .client = {{.max_queued_bytes = large.size() / 4}},
                                    .socket_buffer_bytes = small_buffers});
  on_loop(pair.client, [&] {
    pair.client.write(large);
    pair.client.shutdown_output();
  });
  let_loops_turn();
  ASSERT_GT(pair.client.queued_bytes(), pair.client.options().max_queued_bytes);
  {
    const std::jthread writer([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) pair.client.write("refused");
    });
    for (int moves = 0; moves < 100; ++moves) await(pair.client.move_to(other_loop(pair.client)));
  }
  pair.server.resume_reading();
  EXPECT_TRUE(receives(pair.server, large));
}

TEST_P(ThreadedMove, ComesBackToDrainIfShutdownBeginsOnTheWay) {
  EventLoopGroup& ending = add_group("ending", {.threads = 2});
  const Pair pair = connected_pair(
      {.server = {.loops = &ending[0]}, .client = {{.auto_read = false}}, .socket_buffer_bytes = small_buffers});
  pair.server.write(large);
  const Hold held(ending[1]);
  const Future<void> moved = pair.server.move_to(ending[1]);
  ASSERT_TRUE(run_until([&] { return &pair.server.loop() == &ending[1]; }));

  ending.shutdown_gracefully(0s, 1h);
  await(pair.listener.close_future());
  for (int turn = 0; turn < 4; ++turn) await(ending[0].submit([] {}));
  held.release();
  EXPECT_EQ(error_of(moved), Errc::loop_shut_down);
  pair.client.resume_reading();
  EXPECT_TRUE(receives(pair.client, large));
  await(ending.termination_future());
}

TEST_P(ThreadedMove, ResetsThePeerIfItsOutputMeetsTheEndOfAShutdown) {
  EventLoop& source = add_group("source")[0];
  EventLoop& target = add_group("target")[0];
  const Pair pair = connected_pair({{.loops = &source}, not_reading, small_buffers});
  pair.server.write(large);
  const Hold held(target);
  const Future<void> moved = pair.server.move_to(target);
  ASSERT_TRUE(run_until([&] { return &pair.server.loop() == &target; }));

  source.shutdown();
  await(source.termination_future());
  target.shutdown();
  held.release();
  EXPECT_EQ(error_of(moved), Errc::loop_shut_down);
  pair.client.resume_reading();
  await(pair.client.close_future());
  EXPECT_EQ(pair.client.close_reason(), std::errc::connection_reset);
}

}  // namespace
}  // namespace hand_over_tests
