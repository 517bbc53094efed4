#include "channel_test.hpp"

namespace channel_tests::clients {

struct Clients : ChannelTest {
  [[nodiscard]] Address listening_address() { return await(recording_server().bind("127.0.0.1:0")).local_address(); }

  /// A server whose backlog is full, so that a connect hears nothing, even while `group()` shuts down.
  [[nodiscard]] Address silent_address() {
    const Server server = await(ServerBootstrap(add_group("silent")).backlog(1).bind("127.0.0.1:0"));
    server.pause_accepting();
    let_loops_turn();
    Future<Channel> last;
    for (int count = 0; count < 4; ++count) last = Bootstrap(group()[0]).connect(server.local_address());
    let_loops_turn();
    EXPECT_FALSE(last.is_done()) << "the backlog never filled";
    return server.local_address();
  }

  [[nodiscard]] static Resolver giving(const std::vector<Address>& addresses) {
    return [addresses](const std::string&, std::uint16_t) { return addresses; };
  }

  /// A client that writes before it is connected. `early` is that write's future.
  [[nodiscard]] Bootstrap eager_client() {
    return recording_client(record, {.pipeline = [this](Pipeline& pipeline) {
                              pipeline.channel().write("early", early);
                              made.try_success(pipeline.channel());
                            }});
  }

  /// Its channel closed without ever being active, and its write failed.
  void expect_clean_failure() {
    EXPECT_FALSE(settled(early.future()).is_success());
    ASSERT_TRUE(run_until([&] { return record->saw("removed"); }));
    EXPECT_THAT(record->events(), ElementsAre("added", "registered", "unregistered", "removed"));
    EXPECT_FALSE(made.future().get().is_open());
  }

  std::shared_ptr<Record> record = std::make_shared<Record>();
  Promise<void> early;
  Promise<Channel> made;
};
LOOPYARD_ON_EVERY_TRANSPORT(Clients);

TEST_P(Clients, TheFutureSucceedsJustBeforeHandlersSeeTheChannelActive) {
  const Address address = listening_address();
  EventLoop& loop = group()[0];
  const Channel channel = await(await(loop.submit([&] {
    return recording_client(record, {.loops = &loop})
        .attribute("name", std::string("mine"))
        .option(SocketOption::no_delay, 0)
        .connect(address)
        .add_listener([this] { record->note("connected"); });
  })));
  EXPECT_TRUE(channel.is_active());
  EXPECT_EQ(await(channel.option(SocketOption::no_delay)), 0);
  EXPECT_THAT(record->events(), ElementsAre("added", "registered", "connected", "active"));
  EXPECT_EQ(channel.attribute<std::string>("name"), "mine");
}

TEST_P(Clients, ARefusalFailsTheConnectAndTheWritesBehindIt) {
  const Address address = refusing_address();
  const Failure failure = settled(eager_client().connect(address)).failure();
  EXPECT_EQ(failure.code(), std::errc::connection_refused);
  EXPECT_THAT(failure.message(), HasSubstr(address.to_string()));
  expect_clean_failure();
  EXPECT_EQ(error_of(early.future()), std::errc::connection_refused);
}

TEST_P(Clients, MistakesFailTheFutureRatherThanThrow) {
  const Address address = listening_address();
  EXPECT_EQ(error_of(Bootstrap(group()).connect("no port")), std::errc::invalid_argument);
  EXPECT_EQ(error_of(Bootstrap(group()).connect(unix_address())), std::errc::no_such_file_or_directory);
  EXPECT_EQ(error_of(Bootstrap(group()).local_address(address).connect(address)), std::errc::address_in_use);
  EXPECT_THAT(
      settled(Bootstrap(group()).option(SocketOption::keep_alive_probes, -1).connect(address)).failure().message(),
      HasSubstr("keep_alive_probes"));
  EXPECT_TRUE(run_until([&] { return open_channels() == 0; }));

  await(group().shutdown_gracefully(0s, 1s));
  EXPECT_EQ(error_of(Bootstrap(group()).connect(address)), Errc::loop_shut_down);
}

TEST_P(Clients, AConnectThatHearsNothingTimesOut) {
  EXPECT_THROW(await(eager_client().connect_timeout(20ms).connect(silent_address())), Timeout);
  expect_clean_failure();
}

TEST_P(Clients, TheTimeLimitEndsWithTheConnect) {
  const Channel channel = await(Bootstrap(group()[0]).connect_timeout(1h).connect(listening_address()));
  EXPECT_TRUE(run_until([&] { return channel.loop().stats().timers == 0; }));
}

TEST_P(Clients, CancellingAConnectClosesItsChannel) {
  const Future<Channel> connecting = eager_client().connect_timeout(0s).connect(silent_address());
  let_loops_turn();
  EXPECT_TRUE(connecting.cancel());
  expect_clean_failure();
}

TEST_P(Clients, ClosingAChannelFailsItsConnect) {
  const Future<Channel> connecting = eager_client().connect(silent_address());
  let_loops_turn();
  await(made.future()).close();
  EXPECT_EQ(error_of(connecting), Errc::channel_closed);
  expect_clean_failure();
}

TEST_P(Clients, AShutdownDoesNotWaitForAConnect) {
  const Future<Channel> connecting = eager_client().connect_timeout(0s).connect(silent_address());
  let_loops_turn();
  await(group().shutdown_gracefully(0s, 1h));
  EXPECT_EQ(error_of(connecting), Errc::loop_shut_down);
  expect_clean_failure();
}

TEST_P(Clients, EachOfAHostsAddressesIsTriedInTurn) {
  const Address good = listening_address();
  const std::vector addresses{refusing_address(), Address::parse(unix_address()), good, listening_address()};
  const auto resolver = [&](const std::string& host, std::uint16_t port) {
    EXPECT_EQ(host + " " + std::to_string(port), "localhost 7");
    return giving(addresses)(host, port);
  };
  EXPECT_EQ(await(eager_client().resolver(resolver).connect("localhost:7")).remote_address(), good);
  EXPECT_TRUE(receives(accepted(), "early"));
}

TEST_P(Clients, AnAddressThatNeverAnswersLeavesTimeForTheRest) {
  const Address good = listening_address();
  std::vector addresses(100, good);
  addresses[0] = silent_address();
  const auto client = eager_client().resolver(giving(addresses)).connect_timeout(5s);
  EXPECT_EQ(await(client.connect("localhost:7")).remote_address(), good);
}

TEST_P(Clients, ALookUpThatFailsOrFindsNothingFailsTheConnect) {
  EXPECT_EQ(error_of(eager_client().resolver(giving({})).connect("localhost:7")), Errc::host_not_found);
  expect_clean_failure();
  const auto broken = [](const std::string&, std::uint16_t) -> std::vector<Address> { throw std::range_error("no"); };
  EXPECT_THROW(await(Bootstrap(group()).resolver(broken).connect("localhost:7")), std::range_error);
}

TEST_P(Clients, TheSystemLooksUpLocalhostForServersAndClients) {
  const Address address = await(recording_server().bind("localhost:0")).local_address();
  const Channel channel = await(Bootstrap(group()).connect("localhost:" + std::to_string(address.port)));
  EXPECT_EQ(channel.remote_address(), address);
}

/// A simulation looks names up on its one thread, so only the system's transports can wait for one.
struct SlowLookUps : Clients {
  [[nodiscard]] Future<Channel> start(Delay timeout) {
    const auto resolver = [asked = asked, answer = answer.future()](const std::string&, std::uint16_t) {
      EXPECT_EQ(EventLoop::current(), nullptr);
      asked.try_success();
      return answer.get();
    };
    return eager_client().resolver(resolver).connect_timeout(timeout).connect("localhost:7");
  }

  Promise<void> asked;
  Promise<std::vector<Address>> answer;
};
LOOPYARD_ON_SYSTEM_TRANSPORTS(SlowLookUps);

TEST_P(SlowLookUps, CountAgainstTheTimeLimit) {
  EXPECT_THAT(settled(start(10ms)).failure().message(), HasSubstr("looking up localhost timed out"));
  expect_clean_failure();
}

TEST_P(SlowLookUps, CanBeCancelledAndThenConnectNowhere) {
  const Address address = listening_address();
  const Future<Channel> connecting = start(0s);
  await(asked.future());
  EXPECT_TRUE(connecting.cancel());
  expect_clean_failure();
  answer.set_success(std::vector{address});
  let_loops_turn();
  EXPECT_EQ(newly_accepted(), 0U);
}

TEST_P(SlowLookUps, DoNotHoldUpAShutdownAndMayEndAfterTheEngine) {
  const Future<Channel> connecting = start(0s);
  await(asked.future());
  await(group().shutdown_gracefully(0s, 1h));
  EXPECT_EQ(error_of(connecting), Errc::loop_shut_down);
  expect_clean_failure();
  stop_engine();
  made = {};
  answer.set_success(std::vector<Address>());
  EXPECT_TRUE(run_until([&] { return record.use_count() == 1; })) << "the channel was never freed";
}

}  // namespace channel_tests::clients
