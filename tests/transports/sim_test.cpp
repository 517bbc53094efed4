// Ordinary servers and clients on the simulated network, through the whole engine.

#include <algorithm>
#include <deque>
#include <set>

#include <gmock/gmock.h>

#include <loopyard/bootstrap.hpp>
#include <loopyard/group_host.hpp>
#include <loopyard/handler.hpp>
#include <loopyard/testing.hpp>

namespace loopyard::sim_test {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;
using testing::numbered_bytes;
using ::testing::ThrowsMessage;

struct Echo : Handler<ByteView> {
  void on_read(Context& context, ByteView data) override { context.write(data); }
};

struct DatagramEcho : Handler<Datagram> {
  void on_read(Context& context, Datagram datagram) override { context.write(datagram.reply(datagram.data)); }
};

struct Client {
  Channel channel;
  std::string received;
  std::size_t reads = 0;
};

template <class Message>
struct Collect : Handler<Message> {
  using Context = typename Handler<Message>::Context;

  explicit Collect(Client& its_client) : client(its_client) {}
  void on_read(Context& /*context*/, Message message) override {
    if constexpr (std::is_same_v<Message, Datagram>) {
      client.received += message.data.text();
    } else {
      client.received += message.text();
    }
    ++client.reads;
  }

  Client& client;
};

Server serve(EventLoopGroup& group, std::string_view address = "10.0.0.2:7") {
  return ServerBootstrap(group).child_pipeline([](Pipeline& p) { p.emplace_back<Echo>(); }).bind(address).get();
}

Bootstrap dialler(EventLoopGroup& group, Client& client) {
  return Bootstrap(group).pipeline([&client](Pipeline& p) { p.emplace_back<Collect<ByteView>>(client); });
}

std::error_code outcome(const Future<Channel>& connect) {
  connect.wait();
  return connect.failure().code();
}

class Sim : public testing::SimulationTest {
 protected:
  Future<Channel> start_connect(std::string_view address = "10.0.0.2:7") {
    return dialler(group(), clients_.emplace_back()).connect(address);
  }

  Client& connect(std::string_view address = "10.0.0.2:7") {
    Channel channel = start_connect(address).get();
    clients_.back().channel = std::move(channel);
    return clients_.back();
  }

  Client& datagram_client() {
    DatagramBootstrap(group()).pipeline([](Pipeline& p) { p.emplace_back<DatagramEcho>(); }).bind("10.0.0.2:7").get();
    Client& client = clients_.emplace_back();
    const auto collect = [&](Pipeline& p) { p.emplace_back<Collect<Datagram>>(client); };
    client.channel = DatagramBootstrap(group()).pipeline(collect).connect("10.0.0.2:7").get();
    return client;
  }

  [[nodiscard]] bool echoes(Client& client, const std::string& bytes) {
    client.received.clear();
    client.channel.write(bytes);
    return run_until([&] { return client.received.size() >= bytes.size(); }, 1h) && client.received == bytes;
  }

  Duration elapsed() { return group().now().time_since_epoch(); }

 private:
  std::deque<Client> clients_;
};

TEST_F(Sim, ABossAndItsWorkersServeEveryFamilyAndLeaveNoSocketBehind) {
  EventLoopGroup& boss = add_group("boss");
  for (const auto& [listen, dial] : {std::pair("0.0.0.0:7", "10.1.2.3:7"), std::pair("[::]:8", "[::1]:8"),
                                     std::pair("[::]:9", "127.0.0.1:9"), std::pair("unix:/echo", "unix:/echo")}) {
    const Server server =
        ServerBootstrap(boss, group()).child_pipeline([](Pipeline& p) { p.emplace_back<Echo>(); }).bind(listen).get();
    Client& client = connect(dial);
    EXPECT_TRUE(echoes(client, numbered_bytes(1 << 20))) << listen;
    EXPECT_EQ(client.channel.remote_address(), Address::parse(dial));
    client.channel.close().get();
    server.close().get();
    EXPECT_FALSE(client.channel.close_reason());
  }
  run_for(1s);
  EXPECT_EQ(network().open_sockets(), 0U);
}

TEST_F(Sim, LatencyIsPaidEachWay) {
  serve(group());
  network().set_faults({.latency = 40ms});
  Client& client = connect();
  EXPECT_EQ(elapsed(), 80ms);
  ASSERT_TRUE(echoes(client, "ping"));
  EXPECT_EQ(elapsed(), 160ms);
}

TEST_F(Sim, ShortReadsAndWritesAndJitterSplitAStreamButKeepItWhole) {
  serve(group());
  for (const NetworkFaults& faults :
       {NetworkFaults{}, NetworkFaults{.short_reads = 1}, NetworkFaults{.jitter = 5ms, .short_writes = 1}}) {
    network().set_faults(faults);
    std::size_t reads = 0;
    for (int count = 0; count < 20; ++count) {
      Client& client = connect();
      ASSERT_TRUE(echoes(client, numbered_bytes(10'000)));
      reads += client.reads;
    }
    EXPECT_EQ(reads > 20, faults.short_reads + faults.short_writes > 0) << reads << " reads";
  }
}

TEST_F(Sim, BuffersAreAsSmallAsTheirOptionsSay) {
  ServerBootstrap(group())
      .option(SocketOption::receive_buffer_bytes, 300)
      .child_options({.auto_read = false})
      .bind("10.0.0.2:7")
      .get();
  const Channel channel = Bootstrap(group()).option(SocketOption::send_buffer_bytes, 200).connect("10.0.0.2:7").get();
  channel.write(numbered_bytes(1000));
  run_for(1s);
  EXPECT_EQ(channel.queued_bytes(), 500U);
  channel.abort();
}

TEST_F(Sim, ConnectsAreRefusedByChanceOrForWantOfAListener) {
  EXPECT_EQ(outcome(start_connect()), std::errc::connection_refused);
  serve(group());
  network().set_faults({.refused_connects = 0.5});
  std::multiset<std::error_code> outcomes;
  for (int count = 0; count < 100; ++count) outcomes.insert(outcome(start_connect()));
  EXPECT_GT(outcomes.count({}), 10U);
  EXPECT_LT(outcomes.count({}), 90U);
}

TEST_F(Sim, AFullBacklogHoldsAConnectUntilThereIsRoom) {
  const Server server = ServerBootstrap(group()).backlog(1).bind("10.0.0.2:7").get();
  server.pause_accepting();
  run_for(1ms);
  connect();
  const Future<Channel> held = start_connect();
  EXPECT_FALSE(held.wait_for(5s));
  server.resume_accepting();
  EXPECT_FALSE(outcome(held));
}

TEST_F(Sim, ResetsComeByChanceOrOnCommand) {
  serve(group());
  serve(group(), "10.0.0.3:7");
  Client& victim = connect();
  Client& bystander = connect("10.0.0.3:7");
  EXPECT_EQ(network().reset_connections(Address::parse("10.0.0.2:0")), 1U);
  victim.channel.close_future().get();
  EXPECT_EQ(victim.channel.close_reason(), std::errc::connection_reset);
  EXPECT_TRUE(echoes(bystander, "untouched"));

  network().set_faults({.resets = 1});
  bystander.channel.write("doomed");
  bystander.channel.close_future().get();
  EXPECT_EQ(bystander.channel.close_reason(), std::errc::connection_reset);
}

TEST_F(Sim, APartitionHoldsStreamsAndConnectsUntilItHeals) {
  serve(group());
  serve(group(), "10.0.0.3:7");
  Client& client = connect();
  network().partition(Address::parse("127.0.0.1:0"), Address::parse("10.0.0.2:0"));
  client.channel.write("held");
  EXPECT_EQ(outcome(start_connect()), std::errc::timed_out);
  EXPECT_EQ(elapsed(), 30s);
  EXPECT_EQ(client.received, "");
  EXPECT_TRUE(echoes(connect("10.0.0.3:7"), "elsewhere"));

  const Future<Channel> late = start_connect();
  EXPECT_FALSE(late.wait_for(1s));
  network().heal();
  EXPECT_FALSE(outcome(late));
  EXPECT_TRUE(run_until([&] { return client.received == "held"; }));
}

TEST_F(Sim, DatagramsAreLostAndReorderedOnlyWhenAsked) {
  Client& client = datagram_client();
  const std::string all = numbered_bytes(8 * 400);
  const auto round = [&](const NetworkFaults& faults) {
    network().set_faults(faults);
    client.received.clear();
    for (std::size_t at = 0; at < all.size(); at += 8) client.channel.write(all.substr(at, 8));
    run_for(1s);
    return client.received;
  };
  EXPECT_EQ(round({}), all);
  const std::string shuffled = round({.jitter = 10ms});
  EXPECT_TRUE(shuffled != all && std::ranges::is_permutation(shuffled, all));
  EXPECT_THAT(round({.datagram_loss = 0.3}).size() / 8, ::testing::AllOf(::testing::Gt(100U), ::testing::Lt(300U)));
  network().partition(Address::parse("10.0.0.2:7"), {});
  EXPECT_EQ(round({}), "");
}

TEST_F(Sim, AnHourOfTimeoutsPassesWithNoWaiting) {
  network().partition({}, {});
  for (int attempt = 0; attempt < 120; ++attempt) ASSERT_EQ(outcome(start_connect()), std::errc::timed_out);
  EXPECT_EQ(elapsed(), 1h);
}

TEST_F(Sim, IdleConnectionsGiveTheLoopsNoTurns) {
  serve(group());
  for (int count = 0; count < 2000; ++count) connect();
  run_for(1min);
  const std::uint64_t trace = network().trace_hash();
  run_for(24h);
  EXPECT_EQ(network().trace_hash(), trace);
  EXPECT_EQ(network().open_sockets(), 4001U);
}

TEST_F(Sim, WaitingOnAFutureWithNoLoopStepsTheSimulationToo) {
  const Promise<int> plain;
  group().schedule([plain] { plain.set_success(7); }, 1h);
  ASSERT_TRUE(plain.future().wait_for(2h));
  EXPECT_EQ(plain.future().get(), 7);
}

TEST_F(Sim, WaitingThrowsWhenNothingCanProgress) {
  serve(group());
  const Future<void> closed = connect().channel.close_future();
  EXPECT_THAT([&] { closed.get(); }, ThrowsMessage<Error>(HasSubstr("progress")));
}

TEST_F(Sim, ATaskThatRenewsItselfDoesNotStopTheClock) {
  EventLoop& loop = group()[0];
  bool stop = false;
  std::function<void()> spin = [&] {
    if (!stop) loop.execute(spin);
  };
  loop.execute(spin);
  group()[1].schedule([&] { stop = true; }, 10ms).get();
  EXPECT_GE(elapsed(), 10ms);
  stop_engine();
}

TEST_F(Sim, SocketsPassToAFreshSimTransportButNotToTheSystem) {
  serve(group());
  Client& client = connect();
  network().set_faults({.latency = 1ms, .short_reads = 0.3, .short_writes = 0.3});
  keep_swapping();
  EXPECT_TRUE(echoes(client, numbered_bytes(2 << 20)));
  stop_swapping();
  EXPECT_GT(swaps(), 5U);
  EXPECT_THROW(swap_transport(default_transport), Error);
  EXPECT_TRUE(echoes(client, "still served"));
}

/// The trace of eight clients that echo through every fault.
std::uint64_t trace_of(int seed) {
  std::deque<Client> clients(8);
  Engine engine;
  const std::string options = R"({"latency_ms": 1, "jitter_ms": 3, "short_reads": 0.3, "short_writes": 0.3,
                                  "resets": 0.05, "refused_connects": 0.1, "seed": )";
  EventLoopGroup& group =
      engine.add_group("all", {.threads = 3, .transport = PluginChoice("sim", options + std::to_string(seed) + "}")});
  serve(group);
  for (Client& client : clients) {
    dialler(group, client).connect("10.0.0.2:7").then([](const Channel& channel) {
      channel.write(numbered_bytes(50'000));
    });
  }
  group.schedule([] {}, 1min).get();
  EXPECT_TRUE(std::ranges::any_of(clients, [](const Client& client) { return !client.received.empty(); }));
  return SimulatedNetwork::from(provider_of(group)->simulator())->trace_hash();
}

TEST(SimSeed, DecidesTheWholeTrace) {
  std::set<std::uint64_t> traces;
  for (int seed = 0; seed < 10; ++seed) {
    const std::uint64_t trace = trace_of(seed);
    EXPECT_EQ(trace_of(seed), trace) << "seed " << seed;
    traces.insert(trace);
  }
  EXPECT_EQ(traces.size(), 10U);
}

TEST(SimOptions, SetTheFaultsOrSayWhatIsWrong) {
  const auto start = [](Engine& engine, const char* options) -> EventLoopGroup& {
    return engine.add_group("all", {.threads = 1, .transport = PluginChoice("sim", options)});
  };
  Engine engine;
  for (const auto& [options, complaint] :
       {std::pair(R"({"resets": 2})", "from 0.0 to 1.0"), std::pair(R"({"latency": 2})", "latency_ms"),
        std::pair(R"({"partitions": [["a", "b"]]})", "numeric hosts"),
        std::pair(R"({"partitions": ["10.0.0.1"]})", "pairs")}) {
    const char* const text = options;
    EXPECT_THAT([&] { start(engine, text); }, ThrowsMessage<Error>(HasSubstr(complaint)));
  }
  EventLoopGroup& group = start(engine, R"({"seed": 9, "latency_ms": 1.5, "partitions": [["10.0.0.2", "127.0.0.1"]]})");
  const SimulatedNetwork& network = *SimulatedNetwork::from(provider_of(group)->simulator());
  EXPECT_EQ(network.seed(), 9U);
  EXPECT_EQ(network.faults().latency, 1500us);
  serve(group, "0.0.0.0:7");
  EXPECT_EQ(outcome(Bootstrap(group).connect("10.0.0.2:7")), std::errc::timed_out);
  EXPECT_FALSE(outcome(Bootstrap(group).connect("10.0.0.3:7")));
}

}  // namespace
}  // namespace loopyard::sim_test
