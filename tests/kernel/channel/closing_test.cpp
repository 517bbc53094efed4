#include <thread>

#include "channel_test.hpp"

namespace channel_tests::closing {

struct Closes : ChannelTest {};
LOOPYARD_ON_EVERY_TRANSPORT(Closes);

TEST_P(Closes, HandlersSeeAWholeLifeInOrder) {
  const Pair pair = connected_pair();
  pair.client.write("x");
  ASSERT_TRUE(sees(pair.server, "read_complete"));
  const Address local = pair.client.local_address();
  on_loop(pair.client, [&] {
    pair.client.close().add_listener([seen = pair.client.seen] { seen->note("closed"); });
    EXPECT_FALSE(pair.client.is_active() || pair.client.is_writable());
  });
  ASSERT_TRUE(sees(pair.server, "removed") && sees(pair.client, "removed"));
  EXPECT_THAT(pair.server.seen->events(), ElementsAre("added", "registered", "active", "read", "read_complete",
                                                      "inactive", "unregistered", "removed"));
  EXPECT_THAT(pair.client.seen->events(),
              ElementsAre("added", "registered", "active", "closed", "inactive", "unregistered", "removed"));

  EXPECT_FALSE(pair.client.is_open() || pair.client.close_reason() || pair.server.close_reason());
  EXPECT_EQ(pair.client.local_address(), local);
  await(pair.client.close());
  await(pair.client.abort());
  EXPECT_EQ(error_of(pair.client.write_and_flush("late")), Errc::channel_closed);
  EXPECT_EQ(error_of(pair.client.option(SocketOption::no_delay)), Errc::channel_closed);
  EXPECT_EQ(open_channels(), 0U);
}

TEST_P(Closes, HandlersAreRemovedFromTheTailAndThenDestroyed) {
  struct Named : EventHandler {
    Named(std::shared_ptr<Record> record, std::string text) : seen(std::move(record)), name(std::move(text)) {}
    void on_removed(Context& /*context*/) override { seen->note(name); }
    std::shared_ptr<Record> seen;
    std::string name;
  };
  const auto order = std::make_shared<Record>();
  const Pair pair = connected_pair();
  await(pair.client.edit_pipeline(with<Named>(order, "head")));
  await(pair.client.edit_pipeline(with<Named>(order, "tail")));
  pair.client.close();
  EXPECT_TRUE(run_until([&] { return order.use_count() == 1; }));
  EXPECT_THAT(order->events(), ElementsAre("tail", "head"));
}

TEST_P(Closes, CloseSendsWhatIsQueuedFirst) {
  const Pair pair = connected_pair({.server = not_reading, .socket_buffer_bytes = small_buffers});
  const std::string sent = numbered_bytes(megabyte);
  const Future<void> written = pair.client.write_and_flush(sent);
  const Future<void> closed = pair.client.close();
  EXPECT_EQ(error_of(pair.client.write_and_flush("too late")), Errc::channel_closed);
  ASSERT_FALSE(written.is_done() || closed.is_done());

  pair.server.resume_reading();
  await(written);
  await(closed);
  ASSERT_TRUE(sees(pair.server, "removed"));
  EXPECT_TRUE(receives(pair.server, sent));
  EXPECT_FALSE(pair.server.close_reason());
}

TEST_P(Closes, AbortDropsWhatIsQueuedAndResetsThePeer) {
  const Pair pair = connected_pair({.server = not_reading, .socket_buffer_bytes = small_buffers});
  const Future<void> written = pair.client.write_and_flush(std::string(megabyte, 'x'));
  await(pair.client.abort());
  EXPECT_EQ(error_of(written), std::errc::connection_aborted);

  pair.server.resume_reading();
  ASSERT_TRUE(sees(pair.server, "removed"));
  EXPECT_LT(pair.server.seen->size(), megabyte);
  EXPECT_EQ(pair.server.close_reason(), std::errc::connection_reset);
  ASSERT_EQ(pair.server.seen->errors().size(), 1U);
  EXPECT_EQ(pair.server.seen->errors()[0].code, std::errc::connection_reset);
  EXPECT_THAT(log().lines(LogLevel::warning), IsEmpty()) << "a peer that goes is not worth a warning";
}

TEST_P(Closes, ThePeersEndOfInputNeverDropsAQueuedReply) {
  const std::string reply = numbered_bytes(megabyte);
  const auto answer = [reply](OnRead::Context& context, ByteView) { context.write(reply); };
  const Pair pair =
      connected_pair({{{.pause_when_backed_up = false}, with<OnRead>(answer)}, not_reading, small_buffers});
  pair.client.write("?");
  pair.client.shutdown_output();
  ASSERT_TRUE(run_until([&] { return !pair.server.is_active(); }));
  ASSERT_GT(pair.server.queued_bytes(), 0U);

  pair.client.resume_reading();
  EXPECT_TRUE(receives(pair.client, reply));
  EXPECT_TRUE(sees(pair.client, "inactive"));
}

TEST_P(Closes, AHalfClosedChannelStaysWritableAndTheOtherReadable) {
  const Pair pair = connected_pair(
      {.server = {{.auto_read = false, .allow_half_closure = true}}, .socket_buffer_bytes = small_buffers});
  const std::string sent = numbered_bytes(megabyte);
  pair.client.write(sent);
  pair.client.shutdown_output();
  pair.client.shutdown_output();
  EXPECT_EQ(error_of(pair.client.write_and_flush("too late")), Errc::output_shut_down);
  EXPECT_FALSE(pair.client.seen->saw("output_shutdown")) << "its output is still queued";

  pair.server.resume_reading();
  ASSERT_TRUE(sees(pair.server, "input_shutdown"));
  EXPECT_TRUE(same_bytes(pair.server.seen->received(), sent));
  await(pair.server.write_and_flush("reply"));
  EXPECT_TRUE(receives(pair.client, "reply"));
  EXPECT_EQ(pair.server.seen->count("input_shutdown"), 1U);
  EXPECT_EQ(pair.client.seen->count("output_shutdown"), 1U);
  await(pair.server.close());
  await(pair.client.close_future());
}

TEST_P(Closes, AHangUpWaitsUntilTheLastBytesHaveBeenRead) {
  for (const std::string& address : {std::string("127.0.0.1:0"), unix_address()}) {
    const Pair pair = connected_pair({.server = not_reading, .client = {{.close_grace = 0ms}}, .address = address});
    pair.client.write("last words");
    await(pair.client.close());
    let_loops_turn();
    ASSERT_TRUE(pair.server.is_active());
    pair.server.resume_reading();
    EXPECT_TRUE(receives(pair.server, "last words"));
    await(pair.server.close_future());
    EXPECT_FALSE(pair.server.close_reason());
  }
}

TEST_P(Closes, AFailedWriteDoesNotHideThePeersLastBytes) {
  const Pair pair = connected_pair({not_reading, {{.close_grace = 0ms}}, 0, unix_address()});
  pair.client.write("last words");
  await(pair.client.close());
  on_loop(pair.server, [&] {
    for (int tries = 0; tries < 1000 && pair.server.is_writable(); ++tries) pair.server.write_and_flush("x");
    pair.server.resume_reading();
  });
  await(pair.server.close_future());
  EXPECT_EQ(pair.server.close_reason(), std::errc::broken_pipe);
  EXPECT_TRUE(receives(pair.server, "last words"));
}

TEST_P(Closes, AResetIsAnErrorAndThenAnEndOfInputThatClosesEvenAHalfClosingChannel) {
  const Pair pair = connected_pair({.server = {{.allow_half_closure = true}}});
  pair.client.abort();
  ASSERT_TRUE(sees(pair.server, "removed"));
  EXPECT_THAT(pair.server.seen->events(), ElementsAre("added", "registered", "active", "error", "input_shutdown",
                                                      "inactive", "unregistered", "removed"));
}

TEST_P(Closes, ClosingWithUnreadInputDoesNotDestroyTheReply) {
  const std::string reply = numbered_bytes(megabyte);
  const Pair pair = connected_pair({{{.auto_read = false, .close_grace = 1h}}, not_reading, small_buffers});
  const Future<void> request = pair.client.write_and_flush(std::string(megabyte, 'x'));
  let_loops_turn();
  ASSERT_FALSE(request.is_done());

  pair.server.write(reply);
  pair.server.close();
  await(request);
  pair.client.resume_reading();
  await(pair.server.close_future());
  ASSERT_TRUE(sees(pair.client, "removed"));
  EXPECT_TRUE(receives(pair.client, reply));
  EXPECT_FALSE(pair.client.close_reason());
  EXPECT_EQ(pair.server.seen->size(), 0U) << "input after a close is discarded";
}

TEST_P(Closes, TheGraceBeginsOnlyWhenAllOutputIsAcknowledged) {
  const Pair pair = connected_pair({{{.close_grace = 1ms}}, {{.auto_read = false, .allow_half_closure = true}}, 4096});
  await(pair.server.set_option(SocketOption::send_buffer_bytes, 128 << 10));
  const std::string reply = numbered_bytes(40'000);
  await(pair.server.write_and_flush(reply));
  const Future<void> closed = pair.server.close();
  ASSERT_FALSE(closed.wait_for(20ms));

  await(pair.client.write_and_flush("this would draw a reset from a closed socket"));
  pair.client.resume_reading();
  EXPECT_TRUE(receives(pair.client, reply));
  await(closed);
  EXPECT_TRUE(pair.client.is_active()) << "the peer never closed, so it was the grace that ended";
}

TEST_P(Closes, AnEventForAClosedChannelNeverReachesTheNextOne) {
  EventLoop& loop = group()[0];
  const Server server = await(recording_server({.loops = &loop}).bind("127.0.0.1:0"));
  std::vector<End> clients;
  std::vector<End> served;
  for (int count = 0; count < 8; ++count) {
    clients.push_back(connect(server.local_address(), {.loops = &loop}));
    served.push_back(accepted());
  }
  // All are readable in one turn. The first to be served aborts them all, and opens as many new ones.
  const auto fresh = std::make_shared<Record>();
  const auto replace_all = [&, address = server.local_address()](OnRead::Context&, ByteView) {
    for (const End& end : served) {
      end.abort();
      static_cast<void>(recording_client(fresh, {.loops = &loop}).connect(address));
    }
  };
  for (const End& end : served) await(end.edit_pipeline(with<OnRead>(replace_all)));
  await(loop.submit([&] {
    for (const End& end : clients) end.write_and_flush("stale");
  }));
  ASSERT_TRUE(run_until([&] { return fresh->count("active") >= 8; }));
  let_loops_turn();
  EXPECT_EQ(fresh->count("active"), 8U) << "an aborted channel was still given its read";
  EXPECT_FALSE(fresh->saw("read") || fresh->saw("error") || fresh->saw("inactive"));
  stop_engine();
}

TEST_P(Closes, AGracefulShutdownStopsAcceptingTellsHandlersAndSendsWhatIsQueued) {
  EventLoopGroup& serving = add_group("serving");
  const Pair pair = connected_pair({{.loops = &serving}, not_reading, small_buffers});
  const std::string sent = numbered_bytes(megabyte);
  pair.server.write(sent);
  const Future<void> ended = serving.shutdown_gracefully(0s, 1h);
  await(pair.listener.close_future());
  ASSERT_TRUE(sees(pair.server, "draining"));
  let_loops_turn();
  ASSERT_FALSE(ended.is_done());

  pair.client.resume_reading();
  await(ended);
  EXPECT_TRUE(receives(pair.client, sent));
  EXPECT_FALSE(pair.server.close_reason());
  EXPECT_EQ(pair.server.seen->count("draining"), 1U);
  EXPECT_TRUE(pair.server.seen->saw("removed"));
}

struct KeepsItsChannel : Echo {
  void on_draining(Context& /*context*/) override {}
};

TEST_P(Closes, AHandlerMayFinishItsRequestWhileItsLoopDrains) {
  EventLoopGroup& serving = add_group("serving");
  const Pair pair = connected_pair({.server = {.pipeline = with<KeepsItsChannel>(), .loops = &serving}});
  const Future<void> ended = serving.shutdown_gracefully(0s, 1h);
  ASSERT_TRUE(sees(pair.server, "draining"));
  pair.client.write("still served");
  EXPECT_TRUE(receives(pair.client, "still served"));
  await(pair.server.schedule([&] { pair.server.close(); }, 1ms));
  await(ended);
}

TEST_P(Closes, TheDeadlineOfAShutdownCutsOffWhateverIsLeft) {
  for (const bool is_graceful : {true, false}) {
    EventLoopGroup& serving = add_group(is_graceful ? "graceful" : "abrupt");
    const Pair stuck = connected_pair({{.loops = &serving}, not_reading, small_buffers});
    const Pair kept = connected_pair({.server = {.pipeline = with<KeepsItsChannel>(), .loops = &serving}});
    const Future<void> written = stuck.server.write_and_flush(std::string(megabyte, 'x'));
    is_graceful ? void(serving.shutdown_gracefully(0s, 10ms)) : serving.shutdown();
    await(serving.termination_future());

    EXPECT_EQ(error_of(written), Errc::loop_shut_down);
    EXPECT_EQ(kept.server.close_reason(), Errc::loop_shut_down);
    EXPECT_TRUE(stuck.server.seen->saw("inactive") && kept.server.seen->saw("removed"));
    stuck.client.resume_reading();
    await(stuck.client.close_future());
    EXPECT_EQ(stuck.client.close_reason(), std::errc::connection_reset) << "the peer must learn that bytes are missing";
  }
}

TEST_P(Closes, AShutdownResetsThePeerUnlessTheChannelHadSaidAll) {
  for (const bool has_said_all : {false, true}) {
    EventLoopGroup& serving = add_group(has_said_all ? "finished" : "unfinished");
    const Pair pair = connected_pair({{.loops = &serving}, {{.allow_half_closure = true}}});
    pair.server.write("perhaps the first part");
    ASSERT_TRUE(receives(pair.client, "perhaps the first part"));
    // After the last task of a turn, so that the shutdown finds the close still on its way.
    serving[0].execute_after_turn([&serving, has_said_all, server = pair.server] {
      server.executor().execute([] {});
      if (has_said_all) server.close();
      serving.shutdown();
    });
    await(serving.termination_future());

    ASSERT_TRUE(sees(pair.client, "input_shutdown"));
    await(pair.client.close());
    EXPECT_EQ(pair.client.close_reason() == std::errc::connection_reset, !has_said_all);
  }
}

TEST_P(Closes, AChannelWithNoLoopResetsThePeerOnlyForBytesThatItDropsOrAnAbort) {
  auto peers_reason_after = [&, count = 0](const std::function<void(const Channel&)>& last_use) mutable {
    EventLoopGroup& ending = add_group("ending" + std::to_string(++count));
    std::optional<Pair> pair = connected_pair({.server = {.loops = &ending}});
    const End client = pair->client;
    await(pair->server.deregister());
    await(ending.shutdown_gracefully(0s));
    // On a loop, since only a transport can close a simulated socket.
    await(group()[0].submit([&] {
      last_use(pair->server);
      pair.reset();
    }));
    await(client.close_future());
    return client.close_reason();
  };
  const auto reset = std::errc::connection_reset;
  EXPECT_FALSE(peers_reason_after([](const Channel& channel) { channel.close(); }));
  EXPECT_EQ(peers_reason_after([](const Channel& channel) { channel.abort(); }), reset);
  EXPECT_EQ(peers_reason_after([](const Channel& channel) { channel.write("dropped with the handle"); }), reset);
  EXPECT_EQ(peers_reason_after([](const Channel& channel) { channel.write("late"), channel.close(); }), reset);
}

TEST_P(Closes, DroppingEveryHandleClosesNothing) {
  std::optional<Pair> pair = connected_pair({.server = {.pipeline = with<Echo>()}});
  const End client = pair->client;
  const Address address = pair->listener.local_address();
  std::thread([&] { pair.reset(); }).join();
  for (const End& end : {client, connect(address)}) {
    end.write("there");
    EXPECT_TRUE(receives(end, "there"));
  }
}

TEST_P(Closes, AChannelDoesNotKeepItsInitializerWhichMayHoldIt) {
  auto capture = std::make_shared<int>();
  const std::weak_ptr<int> watcher = capture;
  const Pair pair = connected_pair({.server = {.pipeline = [capture](Pipeline& /*pipeline*/) {}},
                                    .client = {.pipeline = [capture](Pipeline& /*pipeline*/) {}}});
  capture.reset();
  ASSERT_FALSE(watcher.expired()) << "the listener still needs it";
  await(pair.listener.close());
  EXPECT_TRUE(run_until([&] { return watcher.expired(); }));
  EXPECT_TRUE(pair.server.is_active() && pair.client.is_active());
}

TEST_P(Closes, HandlesOutliveTheirEngineOnAnyThread) {
  std::optional<Pair> pair = connected_pair();
  const Future<void> timer = pair->client.schedule([] {}, 1h);
  stop_engine();
  std::thread([&] {
    const Channel& channel = pair->client;
    EXPECT_TRUE(timer.is_cancelled());
    EXPECT_FALSE(channel.is_open() || channel.is_registered() || channel.is_writable());
    EXPECT_EQ(channel.remote_address(), pair->listener.local_address());
    EXPECT_EQ(channel.write_and_flush("x").failure().code(), Errc::channel_closed);
    EXPECT_EQ(channel.edit_pipeline(with<Echo>()).failure().code(), Errc::channel_closed);
    EXPECT_EQ(channel.deregister().failure().code(), Errc::channel_closed);
    EXPECT_TRUE(channel.schedule([] {}, 0s).is_cancelled());
    EXPECT_THROW(channel.executor().execute([] {}), RejectedExecution);
    EXPECT_THROW(static_cast<void>(channel.loop()), Error);
    channel.resume_reading();
    pair->listener.resume_accepting();
    EXPECT_TRUE(channel.close().is_success() && pair->listener.close().is_success());
    pair.reset();
  }).join();
}

TEST(EmptyHandles, ThrowRatherThanCrash) {
  EXPECT_FALSE(Channel().is_valid());
  EXPECT_THROW(Channel().write("x"), Error);
  EXPECT_THROW(Channel().close(), Error);
  EXPECT_THROW(Server().close(), Error);
}

}  // namespace channel_tests::closing
