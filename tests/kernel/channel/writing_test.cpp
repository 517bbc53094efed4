#include <array>
#include <thread>

#include "channel_test.hpp"

namespace channel_tests::writing {

struct Writing : ChannelTest {};
LOOPYARD_ON_EVERY_TRANSPORT(Writing);

TEST_P(Writing, EveryByteArrivesWhateverTheSizesOfTheWrites) {
  const Pair pair = connected_pair({.server = {.pipeline = with<Echo>()}, .socket_buffer_bytes = small_buffers});
  if (network() != nullptr) network()->set_faults({.latency = 1ms, .short_reads = 0.3, .short_writes = 0.3});
  const std::string sent = numbered_bytes(2 * megabyte);
  on_loop(pair.client, [&] {
    ByteView rest(sent);
    // Every size around those that are copied in their own ways, and then ever larger ones.
    for (std::size_t size = 0; !rest.empty(); size += size < 600 ? 1 : size / 4) {
      pair.client.write(rest.first(size));
      rest = rest.skip(size);
      if (size % 97 == 0) pair.client.flush();
    }
  });
  EXPECT_TRUE(receives(pair.client, sent));
}

TEST_P(Writing, AnythingThatHoldsBytesCanBeWrittenAndDroppedAtOnce) {
  const Pair pair = connected_pair();
  pair.client.write("literal ");
  pair.client.write(std::string("string "));
  pair.client.write(std::string_view(std::string("a view of a long temporary ")));
  pair.client.write(std::vector<char>{'v', ' '});
  pair.client.write(Bytes("owned"));
  EXPECT_TRUE(receives(pair.server, "literal string a view of a long temporary v owned"));
}

TEST_P(Writing, CopiesOfEverySizeCrossFromAnotherThread) {
  const Pair pair = connected_pair();
  std::string sent;
  for (std::size_t size = 1; size < 4300; size += 7) {
    const std::string bytes = numbered_bytes(size, sent.size());
    pair.client.write(ByteView(bytes));
    sent += bytes;
  }
  EXPECT_TRUE(receives(pair.server, sent));
}

TEST_P(Writing, SmallWritesAreGatheredUntilAFlushOrTheEndOfThePhase) {
  const Pair pair = connected_pair();
  on_loop(pair.client, [&] {
    for (int count = 0; count < 100; ++count) pair.client.write("x");
    EXPECT_EQ(pair.client.queued_bytes(), 100U);
    pair.client.flush();
    EXPECT_EQ(pair.client.queued_bytes(), 0U);
    pair.client.write("never flushed");
  });
  EXPECT_TRUE(receives(pair.server, std::string(100, 'x') + "never flushed"));
  EXPECT_LE(pair.server.seen->reads(), 2U);
}

TEST_P(Writing, PromisesSucceedInOrderOnceTheSystemHasTheBytes) {
  const Pair pair = connected_pair({.server = not_reading, .socket_buffer_bytes = small_buffers});
  const auto order = std::make_shared<Record>();
  const auto write = [&](const std::string& name, const std::string& bytes) {
    return pair.client.write_and_flush(bytes).then([order, name] { order->note(name); });
  };
  await(write("small", "x"));
  on_loop(pair.client, [&] {
    write("large", std::string(megabyte, 'x'));
    write("empty", "");
    write("last", "x");
  });
  let_loops_turn();
  EXPECT_THAT(order->events(), ElementsAre("small"));

  pair.server.resume_reading();
  ASSERT_TRUE(run_until([&] { return order->saw("last"); }));
  EXPECT_THAT(order->events(), ElementsAre("small", "large", "empty", "last"));
}

TEST_P(Writing, AWriteCanBeCancelledOnlyWhileItIsOnItsWay) {
  const Pair pair = connected_pair();
  on_loop(pair.client, [&] {
    const Promise<void> queued = pair.client.make_promise();
    pair.client.write("a", queued);
    EXPECT_FALSE(queued.future().cancel());
    pair.client.executor().execute([] {});  // what follows waits behind this
    EXPECT_TRUE(pair.client.write_and_flush("b").cancel());
    pair.client.write("c");
  });
  EXPECT_TRUE(receives(pair.server, "ac"));
}

TEST_P(Writing, AWriteOnTheLoopWaitsForAnEarlierOneFromAnotherThread) {
  const auto answer = [](OnRead::Context& context, ByteView) {
    std::thread([channel = context.channel()] { channel.write("first "); }).join();
    context.write("second ");
    context.channel().write("third");
    context.close();
  };
  const Pair pair = connected_pair({.server = {.pipeline = with<OnRead>(answer)}});
  pair.client.write("?");
  EXPECT_TRUE(receives(pair.client, "first second third"));
}

TEST_P(Writing, WritesFromManyLoopsKeepTheOrderInWhichTheyWereMade) {
  constexpr std::size_t writes_each = 2000;
  const Pair pair = connected_pair();
  add_group("writers", {.threads = 3});
  std::mutex turn;
  std::size_t written = 0;
  const auto write_some = [&] {
    for (int count = 0; count < 50; ++count) {
      const std::scoped_lock lock(turn);
      pair.client.write(numbered_bytes(24, std::exchange(written, written + 24)));
    }
  };
  std::vector<Future<void>> batches;
  for (std::size_t batch = 0; batch < writes_each / 50; ++batch) {
    for (EventLoopGroup* each : engine().groups()) {  // the channel's own loop is one of them
      for (EventLoop& loop : *each) batches.push_back(loop.submit(write_some));
    }
  }
  for (const Future<void>& batch : batches) await(batch);
  EXPECT_TRUE(receives(pair.server, numbered_bytes(5 * writes_each * 24)));
}

/// Writes and flushes one byte, and again when that has been written, for as long as `more` says.
void write_in_a_chain(const Channel& channel, const std::function<bool()>& more) {
  static thread_local int depth = 0;
  EXPECT_EQ(++depth, 1) << "a completion ran inside its own flush";
  channel.write_and_flush("x").add_listener([channel, more](const Future<void>& written) {
    if (written.is_success() && more()) write_in_a_chain(channel, more);
  });
  --depth;
}

TEST_P(Writing, AFlushFromACompletionIsNeitherLostNorRecursive) {
  const Pair pair = connected_pair();
  const auto left = std::make_shared<int>(300);
  on_loop(pair.client, [&] { write_in_a_chain(pair.client, [left] { return --*left != 0; }); });
  EXPECT_TRUE(receives(pair.server, std::string(300, 'x')));
}

// No sanitizer sees the system read freed memory, so other writes take whatever was freed and fill it.
TEST_P(Writing, AnAbortNeverFreesBytesThatTheSystemHasYetToSend) {
  EventLoop& loop = group()[0];
  for (const std::size_t size : {100U, 3000U, 1'000'000U}) {
    const Pair pair = connected_pair({not_reading, {.loops = &loop}, small_buffers, unix_address()});
    const Pair other = connected_pair({not_reading, {.loops = &loop}, small_buffers});
    const std::string sent = numbered_bytes(size);
    const auto write_and_abort = [&](OnRead::Context& context, ByteView) {
      context.write(sent);
      context.flush();
      context.abort();
      other.client.write(std::string(size, '!'));
    };
    await(pair.client.edit_pipeline(with<OnRead>(write_and_abort)));
    pair.server.write("?");
    ASSERT_TRUE(sees(pair.client, "removed"));
    pair.server.resume_reading();
    ASSERT_TRUE(sees(pair.server, "removed"));
    EXPECT_GT(pair.server.seen->size(), 0U) << "no send had begun";
    EXPECT_TRUE(same_bytes(pair.server.seen->received(), sent.substr(0, pair.server.seen->size())));
    await(other.client.abort());
  }
}

TEST_P(Writing, AQueueOfMorePiecesThanOneSendTakesGoesOutWhole) {
  const Pair pair = connected_pair({.server = not_reading, .socket_buffer_bytes = small_buffers});
  const std::string sent = numbered_bytes(5 * megabyte);
  on_loop(pair.client, [&] {
    for (ByteView rest(sent); !rest.empty(); rest = rest.skip(1000)) pair.client.write(rest.first(1000));
    EXPECT_GT(pair.client.queued_bytes(), max_send_pieces * (64 << 10));
  });
  pair.server.resume_reading();
  EXPECT_TRUE(receives(pair.server, sent));
}

TEST_P(Writing, WritesMadeBeforeTheConnectWaitForIt) {
  const std::string sent = numbered_bytes(megabyte);
  const Pair pair = connected_pair({.client = {.pipeline = [&](Pipeline& pipeline) {
                                      pipeline.channel().write(sent);
                                      pipeline.channel().flush();
                                      pipeline.channel().shutdown_output();
                                    }}});
  EXPECT_TRUE(receives(pair.server, sent));
  EXPECT_TRUE(sees(pair.server, "inactive"));
}

TEST_P(Writing, AFailedWriteFailsWhatIsQueuedAndClosesWithTheCause) {
  const Pair pair =
      connected_pair({.server = not_reading, .client = not_reading, .socket_buffer_bytes = small_buffers});
  const Future<void> stuck = pair.client.write_and_flush(std::string(megabyte, 'x'));
  let_loops_turn();
  ASSERT_FALSE(stuck.is_done());

  pair.server.abort();
  const std::error_code cause = error_of(stuck);
  EXPECT_TRUE(cause == std::errc::connection_reset || cause == std::errc::broken_pipe) << cause;
  ASSERT_TRUE(sees(pair.client, "removed"));
  EXPECT_EQ(pair.client.close_reason(), cause);
  EXPECT_EQ(pair.client.seen->count("error"), 1U);

  const Failure later = settled(pair.client.write_and_flush("later")).failure();
  EXPECT_EQ(later.code(), Errc::channel_closed);
  EXPECT_THAT(later.message(), HasSubstr(cause.message()));
}

TEST_P(Writing, WithoutAutoCloseAFailedWriteShutsOnlyTheOutput) {
  const Pair pair = connected_pair({.client = {{.auto_read = false, .auto_close = false}}});
  await(pair.server.abort());
  EXPECT_TRUE(run_until([&] { return !settled(pair.client.write_and_flush("x")).is_success(); }));
  ASSERT_TRUE(sees(pair.client, "output_shutdown"));
  EXPECT_EQ(error_of(pair.client.write_and_flush("x")), Errc::output_shut_down);
  EXPECT_TRUE(pair.client.is_active());
  await(pair.client.close());
}

TEST_P(Writing, EveryPromiseSettlesWhenAWriteFailsAndTheChannelIsAbortedAtOnce) {
  const Pair pair = connected_pair({.client = not_reading});
  await(pair.server.abort());
  const Future<void> last = on_loop(pair.client, [&] {
    for (int tries = 0; tries < 1000 && pair.client.is_writable(); ++tries) pair.client.write_and_flush("x");
    EXPECT_FALSE(pair.client.is_writable()) << "no write failed";
    return pair.client.abort().then([&] { return pair.client.write_and_flush("x"); });
  });
  EXPECT_EQ(error_of(last), Errc::channel_closed);
}

struct WritingThreads : ChannelTest {};
LOOPYARD_ON_SYSTEM_TRANSPORTS(WritingThreads);

TEST_P(WritingThreads, EachKeepsItsOrderAndEveryPromiseSettlesWhenTheEngineStopsUnderThem) {
  constexpr std::size_t message_size = 9;  // a writer's letter, and its count of messages
  const Pair pair = connected_pair();
  std::array<std::vector<Future<void>>, 4> futures;
  {
    std::vector<std::jthread> writers;
    writers.reserve(futures.size());
    for (std::size_t writer = 0; writer < futures.size(); ++writer) {
      writers.emplace_back([&, letter = static_cast<char>('A' + writer), &mine = futures[writer]] {
        while (pair.client.is_open()) {
          mine.push_back(pair.client.write_and_flush(letter + numbered_bytes(8, 8 * mine.size())));
          if (mine.size() % 50 == 0) mine.back().wait();
        }
      });
    }
    EXPECT_TRUE(run_until([&] { return pair.server.seen->size() > 2000 * message_size; }));
    stop_engine();
  }
  for (const auto& mine : futures) {
    EXPECT_TRUE(std::ranges::all_of(mine, &Future<void>::is_done));
    EXPECT_TRUE(std::ranges::is_partitioned(mine, &Future<void>::is_success));
  }
  std::array<std::size_t, 4> counts{};
  const std::string received = pair.server.seen->received();
  for (ByteView rest(received); rest.size() >= message_size; rest = rest.skip(message_size)) {
    std::size_t& count = counts.at(static_cast<std::size_t>(rest.text()[0] - 'A'));
    ASSERT_EQ(rest.text().substr(1, 8), numbered_bytes(8, 8 * count++));
  }
}

}  // namespace channel_tests::writing
