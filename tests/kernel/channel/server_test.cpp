#include <set>

#include "channel_test.hpp"

namespace channel_tests::servers {

struct Servers : ChannelTest {};
LOOPYARD_ON_EVERY_TRANSPORT(Servers);

TEST_P(Servers, ServeEachFamilyAndKnowBothAddresses) {
  for (const std::string& address : {std::string("127.0.0.1:0"), unix_address(), std::string("[::1]:0")}) {
    SCOPED_TRACE(address);
    const auto bound = settled(recording_server({.pipeline = with<Echo>()}).bind(address));
    if (bound.failure() && address.starts_with('[')) GTEST_SKIP() << "no IPv6 here: " << bound.failure().message();
    const Address listening = bound.get().local_address();
    EXPECT_EQ(listening.family, Address::parse(address).family);
    const End client = connect(listening);
    const End served = accepted();
    const std::string sent = numbered_bytes(megabyte);
    client.write(sent);
    EXPECT_TRUE(receives(client, sent));
    EXPECT_EQ(client.remote_address(), listening);
    EXPECT_EQ(served.local_address(), listening);
    EXPECT_EQ(served.remote_address(), client.local_address());
  }
}

TEST_P(Servers, TheBossAcceptsAndTheWorkersTakeTurns) {
  EventLoopGroup& boss = add_group("boss");
  const Server server = await(recording_server({}, &boss).bind("127.0.0.1:0"));
  for (std::size_t count = 0; count < 4; ++count) {
    static_cast<void>(connect(server.local_address(), {.loops = &boss}));
    EXPECT_EQ(&accepted().loop(), &group()[count % 2]);
  }
  EXPECT_EQ(group()[0].stats().channels, 2U);
}

TEST_P(Servers, EachChildGetsTheSocketOptionsAndItsOwnAttributes) {
  const Server server =
      await(recording_server().option(SocketOption::keep_alive, 1).child_attribute("tier", 1).bind("127.0.0.1:0"));
  const End client = connect(server.local_address());
  const End first = accepted();
  static_cast<void>(connect(server.local_address()));
  const End second = accepted();

  EXPECT_NE(await(first.option(SocketOption::keep_alive)), 0);
  EXPECT_NE(await(first.option(SocketOption::no_delay)), 0);
  EXPECT_NE(await(client.option(SocketOption::no_delay)), 0);
  await(first.set_option(SocketOption::no_delay, 0));
  EXPECT_EQ(await(first.option(SocketOption::no_delay)), 0);
  EXPECT_THAT(settled(first.set_option(SocketOption::keep_alive_probes, -1)).failure().message(),
              HasSubstr("keep_alive_probes"));

  first.set_attribute("tier", 2);
  EXPECT_EQ(first.attribute<int>("tier"), 2);
  EXPECT_EQ(second.attribute<int>("tier"), 1);
  EXPECT_FALSE(first.attribute<std::string>("tier") || first.attribute<int>("other"));
}

TEST_P(Servers, ABindThatFailsSaysWhyAndLeavesNothingOpen) {
  const Server first = await(ServerBootstrap(group()).bind("127.0.0.1:0"));
  for (const bool per_loop : {false, true}) {
    const Failure in_use =
        settled(ServerBootstrap(group()).listener_per_loop(per_loop).bind(first.local_address())).failure();
    EXPECT_EQ(in_use.code(), std::errc::address_in_use);
    EXPECT_THAT(in_use.message(), AllOf(HasSubstr(first.local_address().to_string()), HasSubstr("choose another")));
  }
  EXPECT_EQ(error_of(ServerBootstrap(group()).bind("127.0.0.1")), std::errc::invalid_argument);
  EXPECT_THROW(await(ServerBootstrap(group()).listener_per_loop().bind(unix_address())), Error);
  EXPECT_THROW(ServerBootstrap(group()).backlog(-1), std::invalid_argument);
  if (network() != nullptr) {
    EXPECT_EQ(network()->open_sockets(), 1U);
  }

  await(group().shutdown_gracefully(0s, 1s));
  EXPECT_THROW(await(ServerBootstrap(group()).bind("127.0.0.1:0")), RejectedExecution);
}

TEST_P(Servers, ClosingFreesTheAddressAndLeavesConnectionsOpen) {
  for (const std::string& address : {std::string("127.0.0.1:0"), unix_address()}) {
    const Pair pair = connected_pair({.server = {.pipeline = with<Echo>()}, .address = address});
    await(pair.listener.close());
    if (const Address freed = pair.listener.local_address(); !freed.is_ip()) {
      EXPECT_FALSE(std::filesystem::exists(freed.path()));
    }
    const Server next = await(recording_server().bind(pair.listener.local_address()));
    pair.client.write("open");
    EXPECT_TRUE(receives(pair.client, "open"));
    await(next.close());
  }
}

TEST_P(Servers, CanBeClosedFromTheirOwnCallback) {
  const Promise<Server> self;
  const auto close_server = [self](Pipeline& pipeline) {
    pipeline.emplace_back<Echo>();
    self.future().get().close();
  };
  const Server server = await(recording_server({.pipeline = close_server, .loops = &group()[0]}).bind("127.0.0.1:0"));
  self.set_success(server);
  const End client = connect(server.local_address());
  await(server.close_future());
  client.write("served");
  EXPECT_TRUE(receives(client, "served"));
}

TEST_P(Servers, WhilePausedAcceptOnlyWhatTheyAreAskedTo) {
  const Server server = await(recording_server().bind("127.0.0.1:0"));
  server.pause_accepting();
  let_loops_turn();
  for (int count = 0; count < 40; ++count) static_cast<void>(connect(server.local_address()));
  for (std::size_t allowed = 1; allowed <= 2; ++allowed) {
    server.accept_one();
    ASSERT_TRUE(run_until([&] { return newly_accepted() >= allowed; }));
    let_loops_turn();
    EXPECT_EQ(newly_accepted(), allowed);
  }
  server.resume_accepting();
  EXPECT_TRUE(run_until([&] { return newly_accepted() == 40; }));
}

TEST_P(Servers, AChildThatNoWorkerTakesIsClosed) {
  EventLoopGroup& workers = add_group("workers");
  const Server server = await(recording_server({.loops = &workers}, &group()).bind("127.0.0.1:0"));
  await(workers.shutdown_gracefully(0s, 1s));
  EXPECT_TRUE(sees(connect(server.local_address()), "inactive"));
  EXPECT_EQ(newly_accepted(), 0U);
}

TEST_P(Servers, WithAListenerOnEachLoopEveryLoopAcceptsAndAllCloseTogether) {
  EventLoopGroup& boss = add_group("boss");
  const Server server = await(recording_server({}, &boss).listener_per_loop().bind("127.0.0.1:0"));
  await(boss.shutdown_gracefully(0s, 1s));
  std::set<EventLoop*> loops;
  for (int count = 0; count < 200 && loops.size() < group().size(); ++count) {
    static_cast<void>(connect(server.local_address()));
    loops.insert(&accepted().loop());
  }
  EXPECT_EQ(loops.size(), group().size());
  await(server.close());
  await(ServerBootstrap(group()).bind(server.local_address()));
}

TEST_P(Servers, ACancelledBindLeavesNoListener) {
  const Pair holder = connected_pair();  // its connection keeps others from being given the port
  const Address address = holder.listener.local_address();
  await(holder.listener.close());
  EventLoop& loop = group()[0];
  EXPECT_TRUE(await(loop.submit([&] { return ServerBootstrap(loop).bind(address).cancel(); })));
  let_loops_turn();
  await(ServerBootstrap(loop).bind(address));
}

struct SystemServers : ChannelTest {};
LOOPYARD_ON_SYSTEM_TRANSPORTS(SystemServers);

TEST_P(SystemServers, AcceptAtMostSixteenInATurn) {
  if (group().capabilities().completions) GTEST_SKIP() << "the system accepts for this transport, at its own pace";
  ManualLoop& boss = engine().add_manual_loop("boss", {.transport = transport()});
  const Server server = recording_server({.loops = &boss}).bind(unix_address()).get();
  for (int count = 0; count < 40; ++count) static_cast<void>(connect(server.local_address()));
  for (const std::size_t so_far : {16U, 32U, 40U}) {
    boss.run_once(20s);
    EXPECT_EQ(newly_accepted(), so_far);
  }
  boss.shutdown();
  boss.termination_future().wait();
}

}  // namespace channel_tests::servers
