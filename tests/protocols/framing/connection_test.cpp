#include <loopyard/connection.hpp>

#include "burst.hpp"
#include "peer.hpp"

namespace framing_test {

Coroutine<> echo_session(Connection& connection) {
  while (const Received received = co_await connection.read(1h)) {
    if (co_await connection.write(received.bytes)) break;
  }
}

std::string outcome_of(const Received& received) {
  return received ? std::string(received.bytes.text()) : "<" + received.error.message() + ">";
}

struct Coroutines : OnTransport {
  Address listen_for(const Connection::Session& session) {
    return listen([session](Pipeline& pipeline) { Connection::serve(pipeline, session); });
  }

  Peer server;
};
LOOPYARD_ON_EVERY_TRANSPORT(Coroutines);

TEST_P(Coroutines, OneWritesWhileAnotherReadsTheEchoAcrossSwaps) {
  const std::string address = listen_for(echo_session).to_string();
  const std::string sent = numbered_bytes(3'000'000);
  const auto write_all = [&](Connection* connection) -> Coroutine<> {
    for (ByteView rest = sent; !rest.empty(); rest = rest.skip(70'001)) {
      EXPECT_FALSE(co_await connection->write(rest.first(70'001)));
    }
    connection->shutdown_output();
    EXPECT_EQ(co_await connection->write("late"), Errc::output_shut_down);
  };
  keep_swapping();
  const Future<std::string> echoed = spawn(group(), [&]() -> Coroutine<std::string> {
    Connection connection = co_await Connection::connect(address);
    const Future<void> writer = spawn(*EventLoop::current(), write_all, &connection);
    std::string all;
    for (std::size_t size = 1; size < 500'000; size *= 3) all += outcome_of(co_await connection.read_exactly(size));
    while (const Received more = co_await connection.read()) all += more.bytes.text();
    co_await writer;
    co_return all;
  });
  EXPECT_TRUE(echoed.get() == sent);
  stop_swapping();
}

TEST_P(Coroutines, AReadThatTimesOutOrMeetsTheEndLosesNoBytes) {
  Peer& client = connect(listen_for([](Connection& connection) -> Coroutine<> {
    EXPECT_EQ(outcome_of(co_await connection.read_exactly(1, 1h)), "a");
    EXPECT_EQ((co_await connection.read_exactly(4, 5ms)).error, std::errc::timed_out);
    EXPECT_EQ((co_await connection.read_exactly(1 << 30)).error, std::errc::message_size);
    co_await connection.write("more");
    EXPECT_EQ(outcome_of(co_await connection.read_exactly(4)), "bcde");
    EXPECT_EQ((co_await connection.read_exactly(4)).error, Errc::end_of_input);
    const Received rest = co_await connection.read();
    co_await connection.write(rest.bytes);
  }));
  client.channel().write("abc");
  ASSERT_TRUE(hears(client, "more"));
  client.channel().write("defg");
  client.channel().shutdown_output();
  EXPECT_TRUE(hears(client, "morefg"));
  EXPECT_TRUE(becomes(client.saw_fin)) << "the end of the session closes the channel";
}

TEST_P(Coroutines, AResetEndsAReadAndAWrite) {
  const std::string address = listen(server).to_string();
  const Future<void> done = spawn(group(), [&]() -> Coroutine<> {
    Connection connection = co_await Connection::connect(address);
    co_await connection.write("hello");
    EXPECT_EQ((co_await connection.read()).error, std::errc::connection_reset);
    EXPECT_EQ(co_await connection.write("x"), std::errc::connection_reset);
  });
  ASSERT_TRUE(hears(server, "hello"));
  server.channel().abort();
  done.get();
}

TEST_P(Coroutines, AnEvictionFreesWhatWasReadAheadAtOnceAndEndsTheReads) {
  constexpr std::ptrdiff_t limit = 1 << 20;
  engine().set_limits({.max_queued_bytes = limit});
  const std::string address = listen(server).to_string();
  const std::string burst(8 * limit, 'x');
  const Future<void> done = spawn(group(), [&]() -> Coroutine<> {
    Connection connection = co_await Connection::connect(address);
    EXPECT_LT(common::heap_kept_of_burst(connection.channel(), burst), limit);
    EXPECT_EQ((co_await connection.read()).error, Errc::evicted);
  });
  done.get();
}

TEST(Connection, AWriterThatNeverBacksUpStillLetsOtherWorkRun) {
  int writes = 0;
  int writes_before_the_task = 0;
  const EmbeddedChannel<> channel([&](Pipeline& pipeline) {
    Connection::serve(pipeline, [&](Connection& connection) -> Coroutine<> {
      EventLoop::current()->execute([&] { writes_before_the_task = writes; });
      const std::string block(100'000, 'x');
      for (; writes < 50; ++writes) EXPECT_FALSE(co_await connection.write(block));
    });
  });
  EXPECT_EQ(writes, 50);
  EXPECT_LT(writes_before_the_task, 12);
}

struct CoroutineFlow : Simulated {
  /// Runs `session` as a client of `server`.
  Future<void> run(const Connection::Session& session, const ChannelOptions& options = {}) {
    const Future<void> done = spawn(group(), [session, address = listen(server, options).to_string()]() -> Coroutine<> {
      Connection connection = co_await Connection::connect(address);
      co_await session(connection);
    });
    run_for(1ms);
    return done;
  }

  Peer server;
};

TEST_F(CoroutineFlow, AReaderThatDawdlesHoldsThePeerBack) {
  const std::string sent = numbered_bytes(2 << 20);
  const Future<void> done = run([&](Connection& connection) -> Coroutine<> {
    co_await sleep_for(10s);
    EXPECT_TRUE(outcome_of(co_await connection.read_exactly(sent.size())) == sent);
  });
  server.channel().write(sent);
  run_for(5s);
  EXPECT_GT(server.channel().queued_bytes(), sent.size() - 500'000);
  done.get();
}

TEST_F(CoroutineFlow, AWriteWaitsForThePeerAndATimeoutLeavesItQueued) {
  const std::string sent = numbered_bytes(2 << 20);
  const Future<void> done = run(
      [&](Connection& connection) -> Coroutine<> {
        EXPECT_EQ(co_await connection.write(sent, 1s), std::errc::timed_out);
        EXPECT_FALSE(co_await connection.write("end", 1min));
      },
      {.auto_read = false});
  run_for(10s);
  EXPECT_FALSE(done.is_done());
  server.channel().resume_reading();
  done.get();
  EXPECT_TRUE(hears(server, sent + "end"));
}

TEST_F(CoroutineFlow, EachReadHasItsOwnDeadline) {
  const Future<void> done = run([](Connection& connection) -> Coroutine<> {
    EXPECT_TRUE(co_await connection.read(1s));
    for (const Duration timeout : {5s, 2s}) {
      const TimePoint start = EventLoop::current()->now();
      EXPECT_EQ((co_await connection.read(timeout)).error, std::errc::timed_out);
      EXPECT_EQ(std::chrono::floor<std::chrono::seconds>(EventLoop::current()->now() - start), timeout);
    }
  });
  server.channel().write("x");
  done.get();
}

TEST_F(CoroutineFlow, CancellingAReaderClosesItsChannel) {
  const Future<void> done = run([](Connection& connection) -> Coroutine<> { co_await connection.read(1h); });
  ASSERT_TRUE(done.cancel());
  server.channel().write("to nobody");
  EXPECT_TRUE(becomes(server.saw_fin));
}

TEST_F(CoroutineFlow, ASecondReaderIsRefusedAndAMoveEndsTheView) {
  run([this](Connection& connection) -> Coroutine<> {
    EventLoop& loop = *EventLoop::current();
    const Future<std::error_code> first =
        spawn(loop, [&]() -> Coroutine<std::error_code> { co_return (co_await connection.read()).error; });
    co_await sleep_for(1s);
    EXPECT_THROW(co_await connection.read(), Error);
    connection.channel().move_to(group()[1 - loop.index()]);
    EXPECT_EQ(co_await first, Errc::not_registered);
    EXPECT_EQ(co_await connection.write("x"), Errc::not_registered);
  }).get();
  EXPECT_TRUE(becomes(server.saw_fin));
}

TEST_F(CoroutineFlow, AConnectThrowsWhenRefusedOrLate) {
  const auto attempt = [](std::string address) -> Coroutine<> { co_await Connection::connect(std::move(address), 2s); };
  network().partition(Address::parse("10.0.0.2:0"), {});
  const Future<void> refused = spawn(group(), attempt, "10.0.0.1:1"s);
  const Future<void> late = spawn(group(), attempt, "10.0.0.2:1"s);
  run_for(3s);
  EXPECT_EQ(refused.failure().code(), std::errc::connection_refused);
  EXPECT_EQ(late.failure().code(), std::errc::timed_out);
  EXPECT_EQ(network().open_sockets(), 0U);
}

TEST_F(CoroutineFlow, ADrainClosesASessionBetweenRequestsAndResetsOneThatItCancels) {
  EventLoopGroup& servers = add_group("servers");
  const Promise<void> second_part;
  const auto session = [ready = second_part.future()](Connection& connection) -> Coroutine<> {
    while (const Received request = co_await connection.read()) {
      const bool sleeps = request.bytes == "sleep";
      co_await connection.write("first ");
      if (sleeps) co_await sleep_for(1h);
      co_await ready;
      co_await connection.write("second");
    }
  };
  const auto serve = [session](Pipeline& pipeline) { Connection::serve(pipeline, session); };
  const Address address = ServerBootstrap(servers).child_pipeline(serve).bind("127.0.0.1:0").get().local_address();
  const Peer& idle = connect(address);
  Peer& busy = connect(address);
  Peer& sleeping = connect(address);
  busy.channel().write("wait");
  sleeping.channel().write("sleep");
  ASSERT_TRUE(hears(busy, "first ") && hears(sleeping, "first "));

  servers.shutdown_gracefully(0s, 1min);
  run_for(1s);
  EXPECT_TRUE(idle.saw_fin);
  EXPECT_TRUE(sleeping.was_reset);
  EXPECT_FALSE(busy.saw_fin || busy.was_reset);
  second_part.set_success();
  run_for(1s);
  EXPECT_EQ(busy.heard(), "first second");
  EXPECT_TRUE(busy.saw_fin);
}

TEST_F(CoroutineFlow, WhatASessionThrowsIsLoggedAndClosesItsChannel) {
  Peer& client = connect(listen([](Pipeline& pipeline) {
    Connection::serve(pipeline, [](Connection& connection) -> Coroutine<> {
      co_await connection.write("last words");
      throw Error("no such account");
    });
  }));
  EXPECT_TRUE(becomes(client.saw_fin));
  EXPECT_EQ(client.heard(), "last words");
  EXPECT_TRUE(log().contains("no such account"));
}

}  // namespace framing_test
