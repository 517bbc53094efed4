#include <unistd.h>

#include <array>
#include <thread>

#include "traffic.hpp"

namespace hand_over_tests {
namespace {

/// Runs on each transport, and swaps from it to each that can take its sockets, itself included.
struct Swap : ChannelTest {
  /// `scene` sets something up on the transport under test, calls `swap`, and checks what follows.
  void to_each_transport(const std::function<void(const std::function<void()>& swap)>& scene) {
    for (const std::string& target : is_simulated() ? std::vector<std::string>{"sim"} : usable_system_transports()) {
      SCOPED_TRACE("to " + target);
      swap_transport(transport());
      scene([&] {
        const std::uint64_t before = group()[1].stats().hand_overs;
        await(group().swap_transport(target));
        EXPECT_EQ(group().transport_name(), target);
        EXPECT_EQ(group()[1].stats().hand_overs, before + 1);
      });
      if (HasFatalFailure()) return;
    }
  }

  void SetUp() override {
    if (network() != nullptr) network()->set_faults({.latency = 100us, .short_reads = 0.2, .short_writes = 0.2});
  }

  const std::string large = numbered_bytes(megabyte / 2);
};
LOOPYARD_ON_EVERY_TRANSPORT(Swap);

TEST_P(Swap, KeepsEveryByteFlowingBothWays) {
  const Traffic traffic(*this, 3);
  for (int round = 0; round < 3; ++round) {
    to_each_transport([&](const auto& swap) {
      ASSERT_TRUE(traffic.flows());
      swap();
      ASSERT_TRUE(traffic.flows());
    });
  }
  EXPECT_TRUE(traffic.ends_intact());
}

TEST_P(Swap, KeepsABlockedWriteAPausedReadAndTheHalfCloseBehindThem) {
  to_each_transport([&](const auto& swap) {
    const Pair pair = connected_pair(
        {.server = {{.auto_read = false, .allow_half_closure = true}}, .socket_buffer_bytes = small_buffers});
    const Future<void> written = pair.client.write_and_flush(large);
    pair.client.shutdown_output();
    let_loops_turn();
    swap();
    let_loops_turn();
    ASSERT_FALSE(written.is_done()) << "the write never blocked";
    EXPECT_EQ(pair.server.seen->size(), 0U);

    pair.server.resume_reading();
    ASSERT_TRUE(sees(pair.server, "input_shutdown"));
    EXPECT_TRUE(same_bytes(pair.server.seen->received(), large));
    await(written);
  });
}

TEST_P(Swap, KeepsWhatArrivedAsAHandlerPaused) {
  to_each_transport([&](const auto& swap) {
    const Pair pair =
        connected_pair({.server = {.pipeline = with<OnRead>([first = true](auto& context, ByteView /*data*/) mutable {
                                     if (std::exchange(first, false)) context.pause_reading();
                                   })}});
    pair.client.write(large);
    ASSERT_TRUE(sees(pair.server, "read"));
    swap();
    let_loops_turn();
    EXPECT_EQ(pair.server.seen->reads(), 1U);
    pair.server.resume_reading();
    EXPECT_TRUE(receives(pair.server, large));
  });
}

TEST_P(Swap, TellsOfAHalfCloseOnceAndKeepsTheOtherHalfOpen) {
  to_each_transport([&](const auto& swap) {
    const Pair pair = connected_pair({.server = {{.allow_half_closure = true}}});
    pair.client.shutdown_output();
    ASSERT_TRUE(sees(pair.server, "input_shutdown"));
    swap();
    pair.server.write("still here");
    EXPECT_TRUE(receives(pair.client, "still here"));
    await(pair.server.close());
    EXPECT_EQ(pair.server.seen->count("input_shutdown"), 1U);
    EXPECT_EQ(pair.client.seen->count("output_shutdown"), 1U);
  });
}

TEST_P(Swap, LetsACloseSendItsQueueAndThenLinger) {
  to_each_transport([&](const auto& swap) {
    const Pair pair = connected_pair({.server = {{.close_grace = 1h}},
                                      .client = {{.auto_read = false, .allow_half_closure = true}},
                                      .socket_buffer_bytes = small_buffers});
    pair.server.write(large);
    const Future<void> closed = pair.server.close();
    swap();
    ASSERT_GT(pair.server.queued_bytes(), 0U);
    pair.client.resume_reading();
    ASSERT_TRUE(sees(pair.client, "input_shutdown"));
    EXPECT_TRUE(same_bytes(pair.client.seen->received(), large));

    swap_transport(transport());
    swap();
    ASSERT_FALSE(closed.is_done()) << "it did not linger";
    pair.client.write("to be discarded");
    pair.client.close();
    await(closed);
    EXPECT_FALSE(pair.server.close_reason());
    EXPECT_EQ(pair.server.seen->size(), 0U);
  });
}

TEST_P(Swap, NeverPutsOffTheEndOfALingerOrAStall) {
  keep_swapping(1ms);
  // On a busy machine one swap can outlast both times, and such a round proves nothing.
  bool was_swapped = false;
  for (int round = 0; round < 100 && !was_swapped; ++round) {
    const Pair lingering =
        connected_pair({.server = {{.close_grace = 100ms}}, .client = {{.allow_half_closure = true}}});
    const Pair stalled = connected_pair(
        {.server = {{.stall_timeout = 100ms}}, .client = {{.auto_read = false}}, .socket_buffer_bytes = small_buffers});
    const std::size_t before = swaps();
    stalled.server.write(large);
    await(lingering.server.close());
    await(stalled.server.close_future());
    ASSERT_EQ(stalled.server.close_reason(), Errc::write_stalled);
    was_swapped = swaps() > before;
  }
  EXPECT_TRUE(was_swapped);
}

TEST_P(Swap, KeepsAConnectThatIsWaitingForItsAnswer) {
  const Server server = await(recording_server({.pipeline = with<Echo>()}).backlog(1).bind("127.0.0.1:0"));
  if (network() != nullptr) {
    network()->partition({}, server.local_address());
  } else {  // the system ignores a connect while the backlog is full
    server.pause_accepting();
    let_loops_turn();
    for (int filler = 0; filler < 2; ++filler) await(Bootstrap(group()).connect(server.local_address()));
  }
  const auto record = std::make_shared<Record>();
  const Future<Channel> connected = recording_client(record).connect(server.local_address());
  let_loops_turn();
  to_each_transport([&](const auto& swap) { swap(); });
  ASSERT_FALSE(connected.is_done());

  if (network() != nullptr) network()->heal();
  server.resume_accepting();
  const End client{await(connected), record};
  client.write("late");
  EXPECT_TRUE(receives(client, "late"));
  EXPECT_EQ(record->count("active"), 1U);
}

TEST_P(Swap, LosesNoConnectionOfABurstAndNoRefusal) {
  constexpr std::size_t burst = 40;
  const Server server = await(recording_server({.pipeline = with<Echo>()}).bind("127.0.0.1:0"));
  const Address refusing = refusing_address();
  std::size_t total = 0;
  to_each_transport([&](const auto& swap) {
    std::vector<std::pair<Future<Channel>, std::shared_ptr<Record>>> clients;
    server.pause_accepting();
    for (std::size_t index = 0; index < burst; ++index) {
      const auto record = std::make_shared<Record>();
      clients.emplace_back(recording_client(record).connect(server.local_address()), record);
    }
    const Future<Channel> refused = Bootstrap(group()).connect(refusing);
    server.resume_accepting();
    swap();

    EXPECT_EQ(error_of(refused), std::errc::connection_refused);
    for (const auto& [connected, record] : clients) await(connected).write("hello");
    for (const auto& [connected, record] : clients) ASSERT_TRUE(receives({connected.get(), record}, "hello"));
    EXPECT_EQ(newly_accepted(), total += burst);
  });
}

TEST_P(Swap, HandsOverMoreSocketsThanOneTurnTakes) {
  const Traffic traffic(*this, 160, 16);
  swap_transport();
  EXPECT_TRUE(traffic.ends_intact());
}

TEST_P(Swap, KeepsDatagramSocketsAndTimers) {
  const auto record = std::make_shared<Record>();
  const Channel bound =
      await(DatagramBootstrap(group()).pipeline(with<Recorder<Datagram>>(record)).bind("127.0.0.1:0"));
  const End receiver{bound, record};
  const Channel sender = await(DatagramBootstrap(group()).connect(receiver.local_address()));
  const auto ticks = std::make_shared<std::atomic<int>>(0);
  group().schedule_with_fixed_delay([ticks] { ++*ticks; }, 1ms, 1ms);

  std::string sent;
  const auto send_some = [&] {
    for (int count = 0; count < 10; ++count) {
      sent += numbered_bytes(8, sent.size());
      sender.write(sent.substr(sent.size() - 8));
    }
  };
  to_each_transport([&](const auto& swap) {
    send_some();
    swap();
    send_some();
    ASSERT_TRUE(receives(receiver, sent));
    EXPECT_TRUE(run_until([&, before = ticks->load()] { return *ticks > before; }));
  });
}

struct SystemSwap : Swap {};
LOOPYARD_ON_SYSTEM_TRANSPORTS(SystemSwap);

TEST_P(SystemSwap, KeepsAWatchedDescriptorAndWhatItIsWantedFor) {
  std::array<int, 2> ends{};
  ASSERT_EQ(::pipe(ends.data()), 0);
  const auto taken = std::make_shared<std::atomic<ssize_t>>(0);
  const Watch watch = await(group()[0].watch(ends[0], {}, [taken, from = ends[0]](Readiness /*ready*/) {
    char byte = 0;
    *taken += ::read(from, &byte, 1);
  }));
  to_each_transport([&](const auto& swap) {
    const ssize_t before = *taken;
    watch.set_interest({});
    let_loops_turn();
    ASSERT_EQ(::write(ends[1], "a", 1), 1);
    swap();
    let_loops_turn();
    EXPECT_EQ(*taken, before);

    watch.set_interest({.readable = true});
    swap_transport(transport());
    swap();
    ASSERT_EQ(::write(ends[1], "b", 1), 1);
    ASSERT_TRUE(run_until([&] { return *taken == before + 2; }));
  });
  await(watch.stop());
  for (const int end : ends) ::close(end);
}

TEST_P(Swap, CanBeAskedForByAHandlerWhichCannotWaitForIt) {
  const auto asked = group().make_promise<Future<void>>();
  const Pair pair = connected_pair({.server = {.pipeline = with<OnRead>([this, asked](auto& context, ByteView data) {
                                                 const Future<void> swapped =
                                                     context.loop().group().swap_transport(transport());
                                                 EXPECT_THROW(swapped.wait(), BlockingOperation);
                                                 asked.try_success(swapped);
                                                 context.write(data);
                                               })}});
  pair.client.write("x");
  await(await(asked.future()));
  EXPECT_TRUE(receives(pair.client, "x"));
  EXPECT_EQ(group()[0].stats().hand_overs, 1U);
}

TEST_P(SystemSwap, TakesTurnsWithOtherSwapsRebuildsAndMoves) {
  const Traffic traffic(*this, 3, 20'000);
  constexpr std::size_t rounds = 10;
  const std::vector<std::string> targets = usable_system_transports();
  EventLoopGroup& loops = group();
  {
    std::vector<std::jthread> threads;
    threads.reserve(targets.size());
    for (const std::string& target : targets) {
      threads.emplace_back([&loops, target] {
        for (std::size_t round = 0; round < rounds; ++round) {
          const Future<void> done = round % 2 == 0 ? loops.swap_transport(target) : loops.rebuild_selectors();
          EXPECT_TRUE(done.wait_for(20s) && done.is_success()) << done.failure().message();
        }
      });
    }
    while (loops[0].stats().hand_overs < rounds * targets.size() && !HasFailure()) {
      for (const Channel& channel : traffic.channels()) await(channel.move_to(other_loop(channel)));
    }
  }
  EXPECT_TRUE(traffic.ends_intact());

  for (const std::string& target : targets) loops.swap_transport(target);
  await(loops.rebuild_selectors());
  EXPECT_EQ(loops.transport_name(), targets.back()) << "the last to be asked for runs last";
}

TEST_P(SystemSwap, SettlesAndLetsShutdownEndWheneverThatComes) {
  for (std::size_t head_start = 0; head_start < 8; ++head_start) {
    const Traffic traffic(*this, 2, 20'000);
    std::vector<Future<void>> futures;
    for (const std::string& target : usable_system_transports()) {
      for (const Channel& channel : traffic.channels()) futures.push_back(channel.move_to(other_loop(channel)));
      futures.push_back(group().swap_transport(target));
    }
    await(futures[head_start * futures.size() / 8]);
    if (head_start % 2 == 0) {
      static_cast<void>(group().shutdown_now());
    } else {
      group().shutdown_gracefully(0s, 1h);
    }

    await(group().termination_future());
    for (const Future<void>& future : futures) EXPECT_FALSE(settled(future).failure().as<BrokenPromise>());
    for (const Channel& channel : traffic.channels()) EXPECT_FALSE(channel.is_open());
    EXPECT_EQ(error_of(group().swap_transport("poll")), Errc::loop_shut_down);
    stop_engine();
  }
}

}  // namespace
}  // namespace hand_over_tests
