#include <loopyard/detail/buffer.hpp>
#include <loopyard/length_field.hpp>

#include "../channel/channel_test.hpp"
#include "hold.hpp"

namespace byte_limit_tests {

using namespace channel_tests;
using common::Hold;

struct ByteLimit : ChannelTest {
  static constexpr std::size_t limit = 8 * megabyte;

  ByteLimit() { engine_options().limits.max_queued_bytes = limit; }

  Pair slow_pair(EventLoop& loop) {
    return connected_pair({.server = {.loops = &loop}, .client = not_reading, .socket_buffer_bytes = small_buffers});
  }

  void queue(const Pair& pair, std::size_t bytes) {
    on_loop(pair.server, [&] { pair.server.write(numbered_bytes(bytes)); });
  }

  template <class Figure>
  std::size_t total(Figure LoopStats::* figure) {
    std::size_t sum = 0;
    for (const EventLoopGroup* each : engine().groups()) {
      for (const EventLoop& loop : *each) sum += loop.stats().*figure;
    }
    return sum;
  }
};
LOOPYARD_ON_EVERY_TRANSPORT(ByteLimit);

TEST_P(ByteLimit, EvictsTheLargestHolderWhicheverLoopItIsOn) {
  const Pair hog = slow_pair(group()[0]);
  queue(hog, 6 * megabyte);
  std::vector<Pair> modest;
  while (modest.size() < 4) queue(modest.emplace_back(slow_pair(group()[1])), megabyte);

  await(hog.server.close_future());
  EXPECT_EQ(hog.server.close_reason(), Errc::evicted);
  EXPECT_TRUE(sees(hog.server, "error"));
  for (const Pair& pair : modest) {
    pair.client.resume_reading();
    EXPECT_TRUE(receives(pair.client, numbered_bytes(megabyte)));
  }
  EXPECT_EQ(total(&LoopStats::evictions), 1U);
  EXPECT_TRUE(run_until([&] { return total(&LoopStats::queued_bytes) == 0; }));
}

TEST_P(ByteLimit, HoldsWithinOneTaskThatWritesToManySlowPeers) {
  std::vector<Pair> pairs;
  while (pairs.size() < 24) pairs.push_back(slow_pair(group()[0]));
  const std::size_t peak = await(group()[0].submit([&] {
    const std::string news = numbered_bytes(megabyte);
    for (const Pair& pair : pairs) pair.server.write(news);
    return group()[0].stats().queued_bytes;
  }));
  EXPECT_GT(peak, limit);
  EXPECT_LT(peak, limit + limit / 4 + 2 * megabyte);
  EXPECT_TRUE(run_until([&] { return total(&LoopStats::queued_bytes) <= limit; }));
  let_loops_turn();
  EXPECT_GT(total(&LoopStats::queued_bytes), limit / 2) << "no more are evicted than must be";
}

TEST_P(ByteLimit, CountsMessagesThatArriveInPart) {
  const Server server =
      await(recording_server({.pipeline = with<LengthFieldDecoder>(LengthField{.max_frame_bytes = 4 * megabyte})})
                .bind("127.0.0.1:0"));
  const std::string unfinished = std::string("\0\x30\0\0", 4) + std::string(megabyte, 'x');
  for (std::size_t peer = 1; peer <= 12; ++peer) {
    const End client = connect(server.local_address());
    settled(client.write_and_flush(unfinished));
    const End end = accepted();
    ASSERT_TRUE(run_until([&] { return end.seen->size() == unfinished.size() || !end.is_open(); }));
  }
  EXPECT_TRUE(run_until([&] { return total(&LoopStats::evictions) >= 4; }));
  EXPECT_TRUE(run_until([&] { return total(&LoopStats::queued_bytes) <= limit + megabyte / 2; }));
}

/// Waits for a message that never ends.
struct Hoarder final : ByteDecoder<ByteView> {
  void on_added(Context& context) override { place = &context; }
  std::size_t decode(Context& /*context*/, ByteView /*input*/) override { return 0; }

  void take_burst(ByteView data) {
    on_read(*place, data);
    on_read_complete(*place);
  }
  using ByteDecoder::holds_bytes;

  Context* place = nullptr;
};

struct ByteLimitOnInput : ByteLimit {
  /// Three times the limit arrives in one task, a megabyte a channel. Returns how much of it is kept.
  std::size_t hoard(const std::function<void(const Channel&)>& after_burst) {
    pairs.clear();
    while (pairs.size() < 24) pairs.push_back(slow_pair(group()[0]));
    return await(group()[0].submit([&] {
      const std::string burst = numbered_bytes(megabyte);
      std::size_t bytes = 0;
      for (const Pair& pair : pairs) {
        auto& hoarder = pair.server.pipeline().emplace_back<Hoarder>();
        hoarder.take_burst(burst);
        after_burst(pair.server);
        if (hoarder.holds_bytes()) bytes += burst.size();
      }
      return bytes;
    }));
  }

  std::vector<Pair> pairs;
};
LOOPYARD_ON_EVERY_TRANSPORT(ByteLimitOnInput);

TEST_P(ByteLimitOnInput, HoldsWithinOneRoundOfReadsFromManyPeers) {
  const std::size_t kept = hoard([](const Channel& /*channel*/) {});
  EXPECT_GT(kept, limit / 2);
  EXPECT_LT(kept, limit + limit / 4 + 2 * megabyte);
  EXPECT_EQ(pairs.back().server.close_reason(), Errc::evicted);
}

TEST_P(ByteLimitOnInput, CountsWhatClosedChannelsKeepUntilTheirHandlersHaveGone) {
  for (int round = 0; round < 2; ++round) {
    const std::size_t kept = hoard([](const Channel& channel) { channel.abort(); });
    EXPECT_GT(kept, limit / 2) << "round " << round;
    EXPECT_LT(kept, limit + limit / 4 + 2 * megabyte);
    for (const Pair& pair : pairs) ASSERT_TRUE(sees(pair.server, "removed"));
  }
}

TEST_P(ByteLimit, ALowerOneHoldsForWhatIsQueuedAlready) {
  const Pair pair = slow_pair(group()[0]);
  queue(pair, 4 * megabyte);
  let_loops_turn();
  ASSERT_TRUE(pair.server.is_active());
  engine().set_limits({.max_queued_bytes = megabyte});
  await(pair.server.close_future());
  EXPECT_EQ(pair.server.close_reason(), Errc::evicted);
}

TEST_P(ByteLimit, BytesAndSeatsAllComeBackWhateverBecomesOfTheChannels) {
  EventLoop& ending = add_group("ending")[0];
  const auto hold = [](OnRead::Context& context, ByteView data) {
    context.hold_input(10'000);
    context.hold_output(20'000);
    context.hold_replies(30'000);
    context.write(data);
  };
  std::vector<Pair> pairs;
  while (pairs.size() < 8) {
    const Pair& pair =
        pairs.emplace_back(connected_pair({.server = {.pipeline = with<OnRead>(hold), .loops = &group()[0]},
                                           .client = not_reading,
                                           .socket_buffer_bytes = small_buffers}));
    pair.client.write("x");
    ASSERT_TRUE(sees(pair.server, "read_complete"));
    queue(pair, megabyte / 2);
  }
  ASSERT_GT(total(&LoopStats::queued_bytes), 2 * megabyte);

  await(pairs[0].server.couple(pairs[1].server));
  await(pairs[0].server.move_to(group()[1]));
  await(pairs[2].server.deregister());
  await(group()[1].register_channel(pairs[2].server));
  await(pairs[3].server.deregister());
  await(pairs[4].server.edit_pipeline([](Pipeline& pipeline) { pipeline.remove(*pipeline.find<OnRead>()); }));
  pairs[5].server.move_to(group()[1]);
  pairs[5].server.abort();
  await(pairs[6].server.move_to(ending));
  pairs[7].server.move_to(ending);  // which arrives, bounces or is refused
  await(ending.shutdown_gracefully(0s, 0s));
  swap_transport();
  EXPECT_EQ(ending.stats().queued_bytes, 0U);

  for (const Pair& pair : pairs) {
    await(pair.server.abort());
    EXPECT_EQ(pair.listener.connections(), 0U);
  }
  EXPECT_EQ(total(&LoopStats::queued_bytes), 0U);
}

TEST_P(ByteLimit, BoundsTheRoomThatLoopsKeepForReuse) {
  EventLoop& loop = group()[0];
  const auto room_after_a_message_of = [&](std::size_t bytes) {
    return await(loop.submit([bytes] {
      detail::Buffer().append(std::string(bytes, 'x'));
      detail::Buffer next;
      next.append(std::string(bytes / 2, 'x'));
      return next.capacity();
    }));
  };
  EXPECT_EQ(room_after_a_message_of(limit / 16), limit / 16);
  EXPECT_EQ(room_after_a_message_of(limit / 4), limit / 8) << "more than this loop's share was kept";
}

struct ByteLimitOnThreads : ByteLimit {};
LOOPYARD_ON_SYSTEM_TRANSPORTS(ByteLimitOnThreads);

TEST_P(ByteLimitOnThreads, HoldsWhileTheLargestHoldersLoopIsBlocked) {
  EventLoop& stuck = add_group("stuck")[0];
  const Pair hog = slow_pair(stuck);
  queue(hog, 7 * megabyte);
  const Hold held(stuck);
  for (int peer = 0; peer < 12; ++peer) queue(slow_pair(group()[0]), megabyte);
  EXPECT_TRUE(run_until([&] { return total(&LoopStats::queued_bytes) < limit + limit / 4 + megabyte / 2; }));
  EXPECT_TRUE(hog.server.is_active());
  held.release();
  await(hog.server.close_future());
}

TEST_P(ByteLimitOnThreads, SparesTheModestWhileAnotherLoopHasYetToEvictItsHog) {
  EventLoop& late = add_group("late")[0];
  const Pair hog = slow_pair(late);
  const Pair modest = slow_pair(group()[0]);
  const Pair reader = connected_pair({.server = {.loops = &group()[0]}});
  queue(hog, 7 * megabyte);
  queue(modest, megabyte / 2);
  const Hold held(late);

  engine().set_limits({.max_queued_bytes = 2 * megabyte});
  const std::string reply = numbered_bytes(100'000);
  queue(reader, reply.size());
  EXPECT_TRUE(receives(reader.client, reply));
  held.release();
  await(hog.server.close_future());
  let_loops_turn();
  EXPECT_TRUE(modest.server.is_active());
  EXPECT_EQ(total(&LoopStats::evictions), 1U);
}

TEST_P(ByteLimitOnThreads, ForgetsWhatALoopNoLongerHolds) {
  const auto rise_and_fall = [](OnRead::Context& context, ByteView data) {
    for (const std::size_t kilobytes : {250U, 120U, 0U}) context.hold_input(kilobytes << 10);
    context.write(data);
  };
  EventLoop& earlier = add_group("earlier")[0];
  const Pair gone = connected_pair({.server = {.pipeline = with<OnRead>(rise_and_fall), .loops = &earlier}});
  gone.client.write("x");
  ASSERT_TRUE(receives(gone.client, "x"));
  const Hold held(earlier);

  engine().set_limits({.max_queued_bytes = megabyte});
  const auto hold = [](OnRead::Context& context, ByteView data) {
    context.hold_input(megabyte - (16 << 10));
    context.write(data);
  };
  const Pair within = connected_pair({.server = {.pipeline = with<OnRead>(hold)}});
  within.client.write("x");
  ASSERT_TRUE(receives(within.client, "x"));
  for (EventLoop& loop : group()) await(loop.submit([] {}));
  EXPECT_EQ(total(&LoopStats::evictions), 0U);
}

TEST_P(ByteLimitOnThreads, CountsWritesThatOtherThreadsPileUpForALoop) {
  EventLoop& behind = add_group("behind")[0];
  std::vector<Pair> pairs;
  while (pairs.size() < 4) pairs.push_back(slow_pair(behind));
  const Pair elsewhere = connected_pair();
  const std::string piece(100'000, 'x');
  {
    const Hold held(behind);
    for (int round = 0; round < 100; ++round) {
      for (const Pair& pair : pairs) pair.server.write(piece);
    }
    std::size_t on_their_way = 0;
    for (const Pair& pair : pairs) on_their_way += pair.server.queued_bytes();
    EXPECT_THAT(on_their_way, AllOf(::testing::Gt(limit), ::testing::Lt(limit + limit / 4 + megabyte)));
    elsewhere.server.write(piece);
    EXPECT_TRUE(receives(elsewhere.client, piece)) << "a loop that keeps up is not to blame";
  }
  for (const Pair& pair : pairs) {
    await(pair.server.close_future());
    EXPECT_EQ(pair.server.close_reason(), Errc::evicted);
  }
  EXPECT_EQ(total(&LoopStats::evictions), pairs.size());
  let_loops_turn();
  EXPECT_EQ(log().lines(LogLevel::warning).size(), 1U) << "one warning serves for all";
}

TEST_P(ByteLimitOnThreads, SparesTheWritesThatCameBeforeThePileGrewTooLarge) {
  EventLoop& behind = add_group("behind")[0];
  const Pair early = connected_pair({.server = {.loops = &behind}});
  const Pair late = slow_pair(behind);
  const std::string piece(200'000, 'x');
  {
    const Hold held(behind);
    early.server.write(piece);
    late.server.write(std::string(2 * limit, 'x'));
  }
  await(late.server.close_future());
  EXPECT_TRUE(receives(early.client, piece));
}

TEST(DefaultByteLimit, IsAPartOfTheMachinesMemory) {
  const auto machine = static_cast<std::size_t>(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE));
  EXPECT_THAT(Engine().limits().max_queued_bytes, AllOf(::testing::Gt(megabyte), ::testing::Le(machine / 4)));
}

}  // namespace byte_limit_tests
