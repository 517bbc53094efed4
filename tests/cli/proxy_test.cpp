#include "cli/proxy.hpp"

#include <loopyard/proxy_protocol.hpp>

#include "tests/protocols/framing/peer.hpp"

namespace proxy_test {

using namespace framing_test;

PipelineInitializer proxy_to(const std::vector<Address>& upstreams, const std::string& more_options = "") {
  std::string list;
  for (const Address& address : upstreams) list += (list.empty() ? "\"" : ", \"") + address.to_string() + "\"";
  return cli::proxy_pipeline(R"({"upstreams": [)" + list + "]" + more_options + "}");
}

struct Proxy : OnTransport {
  Peer& connect_through_proxy() {
    Peer& client = connect(listen(proxy_to({listen(upstream)})));
    EXPECT_TRUE(becomes(upstream.is_active));
    return client;
  }

  bool has_no_channels() {
    return run_until([&] { return group()[0].stats().channels + group()[1].stats().channels == 0; });
  }

  Peer upstream;
};
LOOPYARD_ON_EVERY_TRANSPORT(Proxy);

TEST_P(Proxy, PassesOnEachDirectionsFinSeparatelyAcrossSwaps) {
  const std::string large = numbered_bytes(3'000'000);
  Peer& client = connect_through_proxy();
  keep_swapping();
  client.channel().write(large);
  client.channel().shutdown_output();
  swap_transport();
  ASSERT_TRUE(becomes(upstream.saw_fin));
  EXPECT_TRUE(upstream.heard() == large);
  EXPECT_FALSE(client.saw_fin);

  upstream.channel().write(large);
  upstream.channel().close();
  ASSERT_TRUE(becomes(client.saw_fin));
  EXPECT_TRUE(client.heard() == large);
  stop_swapping();
  client.channel().close();
  EXPECT_TRUE(has_no_channels());
}

TEST_P(Proxy, KeepsRelayingAfterTheUpstreamsFin) {
  Peer& client = connect_through_proxy();
  upstream.channel().shutdown_output();
  ASSERT_TRUE(becomes(client.saw_fin));
  client.channel().write("still here");
  EXPECT_TRUE(hears(upstream, "still here"));
}

TEST_P(Proxy, PassesOnTheUpstreamsReset) {
  Peer& client = connect_through_proxy();
  upstream.channel().write("partial");
  ASSERT_TRUE(hears(client, "partial"));
  upstream.channel().abort();
  EXPECT_TRUE(becomes(client.was_reset));
  EXPECT_FALSE(client.saw_fin);
  EXPECT_TRUE(has_no_channels());
}

TEST_P(Proxy, RelaysThroughADrainUntilBothEndsHaveFinishedOrTheDeadlineResetsThem) {
  EventLoopGroup& proxies = add_group("proxies");
  Peer other_upstream;
  const auto connect_to = [&](Peer& far_end) -> Peer& {
    const auto proxy = ServerBootstrap(proxies).child_pipeline(proxy_to({listen(far_end)}));
    Peer& client = connect(proxy.bind("127.0.0.1:0").get().local_address());
    client.channel().write("hello");
    EXPECT_TRUE(hears(far_end, "hello"));
    return client;
  };
  Peer& finishing = connect_to(upstream);
  Peer& lingering = connect_to(other_upstream);
  proxies.shutdown_gracefully(0s, 1h);
  for (int turn = 0; turn < 2; ++turn) proxies[0].submit([] {}).get();

  const std::string large = numbered_bytes(1'000'000);
  upstream.channel().write(large);
  upstream.channel().close();
  EXPECT_TRUE(becomes(finishing.saw_fin));
  EXPECT_TRUE(finishing.heard() == large);

  proxies.shutdown_gracefully(0s, 0s);
  EXPECT_TRUE(becomes(lingering.was_reset));
  EXPECT_TRUE(becomes(other_upstream.was_reset));
  stop_engine();
}

TEST_P(Proxy, PassesOnTheClientsReset) {
  Peer& client = connect_through_proxy();
  client.channel().abort();
  EXPECT_TRUE(becomes(upstream.was_reset));
  EXPECT_FALSE(upstream.saw_fin);
}

struct SimulatedProxy : Simulated {
  Address listen_as(const std::string& name) {
    return listen([name](Pipeline& pipeline) { pipeline.channel().write(name); });
  }

  /// What each of some clients in a row hears within `patience`.
  std::string greetings(const Address& proxy, int clients, Delay patience = 10ms) {
    std::string all;
    for (int i = 0; i < clients; ++i) {
      const Peer& client = connect(proxy);
      run_for(patience);
      all += client.was_reset ? "!" : client.heard();
    }
    return all;
  }

  Peer upstream;
};

TEST_F(SimulatedProxy, ASlowReaderHoldsBackTheFarEndInBothDirections) {
  const std::string large = numbered_bytes(4 << 20);
  Peer& client = connect(listen(proxy_to({listen(upstream, {.auto_read = false, .pause_when_backed_up = false})})),
                         {.auto_read = false});
  ASSERT_TRUE(becomes(upstream.is_active));
  for (const Peer* end : {&client, &upstream}) end->channel().write(large);
  run_for(5s);
  for (const Peer* end : {&client, &upstream}) EXPECT_GT(end->channel().queued_bytes(), 3U << 20);
  for (const Peer* end : {&client, &upstream}) {
    end->channel().resume_reading();
    EXPECT_TRUE(hears(*end, large));
  }
}

TEST_F(SimulatedProxy, OutputThatAHandlerKeepsBackHoldsBackTheFarEndUntilItIsRemoved) {
  struct Keeper final : Encoder<ByteView> {
    void on_write(Context& context, ByteView data) override { context.hold_output(kept.append(data.text()).size()); }
    void on_removed(Context& context) override { context.write(kept); }
    std::string kept;
  };
  const std::string large = numbered_bytes(4 << 20);
  const PipelineInitializer relay = proxy_to({listen(upstream)});
  Channel accepted;
  Peer& client = connect(listen([&](Pipeline& pipeline) {
    accepted = pipeline.channel();
    pipeline.emplace_back<Keeper>();
    relay(pipeline);
  }));
  ASSERT_TRUE(becomes(upstream.is_active));
  upstream.channel().write(large);
  run_for(5s);
  EXPECT_FALSE(accepted.is_writable());
  EXPECT_GT(upstream.channel().queued_bytes(), 3U << 20);
  accepted.edit_pipeline([](Pipeline& pipeline) { pipeline.remove(*pipeline.find<Keeper>()); });
  EXPECT_TRUE(hears(client, large));
}

TEST_F(SimulatedProxy, SkipsADeadUpstreamAndComesBackToIt) {
  const Address silent = listen_as("b");
  const Address proxy = listen(proxy_to({Address::parse("127.0.0.1:1"), silent, listen_as("c")}));
  network().partition(silent, {});
  EXPECT_EQ(greetings(proxy, 1, 4s), "c");
  EXPECT_EQ(greetings(proxy, 4), "cccc") << "each client waited for the silent one";
  network().heal();
  run_for(5s);
  EXPECT_THAT(greetings(proxy, 6), ::testing::AllOf(HasSubstr("b"), HasSubstr("c"), ::testing::SizeIs(6)));
}

TEST_F(SimulatedProxy, KeepsWhatAClientSentAndItsFinWhileItLooksForAnUpstream) {
  const Address silent = Address::parse("10.0.0.2:1");
  network().partition(silent, {});
  for (const std::string& request : {""s, "short"s, numbered_bytes(1 << 20)}) {
    Peer& server = peers.emplace_back();
    Peer& client = connect(listen(proxy_to({silent, listen(server)})));
    client.channel().write(request);
    client.channel().shutdown_output();
    run_for(2s);
    ASSERT_FALSE(server.is_active);
    EXPECT_GE(client.channel().queued_bytes(), request.size() / 10 * 5) << "it read without a limit";
    ASSERT_TRUE(becomes(server.saw_fin));
    EXPECT_TRUE(server.heard() == request);
    server.channel().write("reply");
    EXPECT_TRUE(hears(client, "reply"));
  }
}

TEST_F(SimulatedProxy, ResetsTheClientWhenEveryUpstreamIsDead) {
  EXPECT_EQ(greetings(listen(proxy_to({Address::parse("127.0.0.1:1")})), 2), "!!");
  EXPECT_EQ(network().open_sockets(), 1U);
}

TEST_F(SimulatedProxy, RelaysWhatCameWithAProxyHeaderAndClosesWhenIdle) {
  const PipelineInitializer relay = proxy_to({listen(upstream)}, R"(, "idle_timeout_ms": 5000)");
  Peer& client = connect(listen([&](Pipeline& pipeline) {
    pipeline.emplace_back<ProxyProtocolDecoder>();
    relay(pipeline);
  }));
  client.channel().write("PROXY UNKNOWN\r\nhello");
  run_for(4s);
  EXPECT_EQ(upstream.heard(), "hello");
  EXPECT_FALSE(client.saw_fin);
  run_for(2s);
  EXPECT_TRUE(client.saw_fin && upstream.saw_fin);
}

TEST_F(SimulatedProxy, ClosesASilentConnectionAfterTenMinutesUnlessToldNotTo) {
  Peer& patient_upstream = peers.emplace_back();
  Peer& patient = connect(listen(proxy_to({listen(patient_upstream)}, R"(, "idle_timeout_ms": 0)")));
  Peer& client = connect(listen(proxy_to({listen(upstream)})));
  run_for(9min);
  EXPECT_FALSE(client.saw_fin);
  run_for(2min);
  EXPECT_TRUE(client.saw_fin && upstream.saw_fin);
  EXPECT_FALSE(patient.saw_fin);
}

TEST_F(SimulatedProxy, AnUploadThatTheUpstreamIsStillTakingIsNotIdle) {
  const std::string large = numbered_bytes(1 << 20);
  const Address slow = ServerBootstrap(group())
                           .option(SocketOption::receive_buffer_bytes, 1024)
                           .child_options({.auto_read = false})
                           .child_pipeline([this](Pipeline& pipeline) { upstream.attach(pipeline); })
                           .bind("127.0.0.1:0")
                           .get()
                           .local_address();
  Peer& client = connect(listen(proxy_to({slow}, R"(, "idle_timeout_ms": 5000)")));
  ASSERT_TRUE(becomes(upstream.is_active));
  client.channel().write(large);
  for (int second = 0; second < 30; ++second) {
    run_for(1s);
    upstream.channel().read();
  }
  ASSERT_LT(upstream.bytes, 64U << 10) << "the proxy could have read from the client meanwhile";
  EXPECT_FALSE(client.saw_fin || client.was_reset);
  upstream.channel().resume_reading();
  EXPECT_TRUE(hears(upstream, large));
  EXPECT_TRUE(becomes(client.saw_fin));
}

TEST(ProxyOptions, NeedAListOfAddresses) {
  for (const char* options : {"{}", R"({"upstreams": []})", R"({"upstreams": "a:1"})", R"({"upstreams": [1]})",
                              R"({"upstreams": ["no port"]})", R"({"upstreams": ["a:1"], "retry_after_ms": -1})"}) {
    EXPECT_THROW(static_cast<void>(cli::proxy_pipeline(options)), std::invalid_argument) << options;
  }
}

}  // namespace proxy_test
