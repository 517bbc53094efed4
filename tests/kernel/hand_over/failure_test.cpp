#include <cerrno>

#include <loopyard/testing/manual_clock.hpp>

#include "faulty_transport.hpp"
#include "sandbox.hpp"
#include "traffic.hpp"

namespace hand_over_tests {
namespace {

using sandbox::says;

/// The transport `faulty` is the one under test, with `faults`.
struct FaultyTest : ChannelTest {
  void SetUp() override {
    faults.real = engine().plugin_source().transport(transport());
    FaultyProvider::faults = &faults;
    engine().add_transport<FaultyProvider>("faulty");
  }

  std::string complaint(const Future<void>& future) { return settled(future).failure().message(); }

  Faults faults;
};

struct FailedSwap : FaultyTest {};
LOOPYARD_ON_SYSTEM_TRANSPORTS(FailedSwap);

TEST_P(FailedSwap, ChangesNoGroupIfTheLastLoopOfTheEngineIsDeclined) {
  const Traffic traffic(*this, 2);
  add_group("last");
  faults.declines = [](int instance) { return instance == 2; };

  EXPECT_THAT(complaint(engine().swap_transport("faulty")), says("group last stays on " + GetParam(), "no more rings"));
  EXPECT_EQ(faults.asked_for, 3);
  EXPECT_EQ(faults.alive, 0);
  for (const EventLoopGroup* each : engine().groups()) EXPECT_EQ(each->transport_name(), GetParam());
  ASSERT_TRUE(traffic.flows());

  await(engine().swap_transport("faulty"));
  for (const EventLoopGroup* each : engine().groups()) EXPECT_EQ(each->transport_name(), "faulty");
  EXPECT_TRUE(traffic.ends_intact());
}

TEST_P(FailedSwap, HandsEverySocketBackIfOneIsRefused) {
  const Traffic traffic(*this, 4);
  add_group("idle");
  const auto adoptions = std::make_shared<std::atomic<int>>();
  faults.adoption_error = [adoptions](SocketRole /*role*/) { return --*adoptions == 0 ? ENOSPC : 0; };

  constexpr int sockets = 8 + 1 + 3;  // the streams, the listener, and each loop's wake-up descriptor
  for (int refused = 1; refused <= sockets; ++refused) {
    *adoptions = refused;
    const Failure failure = settled(engine().swap_transport("faulty")).failure();
    ASSERT_EQ(failure.code(), std::errc::no_space_on_device) << "socket " << refused;
    EXPECT_THAT(failure.message(), says("stays on " + GetParam(), "would not adopt a socket"));
    EXPECT_EQ(faults.alive, 0);
    ASSERT_TRUE(traffic.flows());
  }
  EXPECT_EQ(group()[0].stats().hand_overs, 0U);
  EXPECT_TRUE(traffic.ends_intact());
}

TEST_P(FailedSwap, ServesAConnectionThatComesBeforeItHasRolledBack) {
  EventLoop& quick = group()[0];
  const Pair pair =
      connected_pair({.server = {.pipeline = with<Echo>(), .loops = &quick}, .client = {.loops = &quick}});
  const Promise<void> gate;
  const Promise<void> refusing;
  faults.adoption_error = [&quick, refusing, opened = gate.future()](SocketRole role) {
    if (!quick.in_event_loop()) opened.wait();
    if (role != SocketRole::stream) return 0;
    refusing.try_success();
    return ENOSPC;
  };
  const Future<void> swapped = group().swap_transport("faulty");
  await(refusing.future());
  for (int turn = 0; turn < 4; ++turn) await(quick.submit([] {}));

  const End late = connect(pair.listener.local_address(), {.loops = &quick});
  late.write("in ");
  EXPECT_TRUE(receives(late, "in "));
  ASSERT_FALSE(swapped.is_done());
  gate.set_success();
  EXPECT_EQ(error_of(swapped), std::errc::no_space_on_device);
  late.write("time");
  EXPECT_TRUE(receives(late, "in time"));
}

TEST_P(FailedSwap, GoesDownAListOfPreferencesAndSaysWhatItPassedOver) {
  const Traffic traffic(*this, 2);
  faults.declines = [](int instance) { return instance % 2 == 1; };

  EXPECT_THAT(complaint(group().swap_transport({"absent", "faulty", "sim"})),
              says("stays on " + GetParam(), "no transport called", "no more rings", "simulated network"));
  await(group().swap_transport({"absent", "faulty", "sim", "poll", "epoll"}));
  EXPECT_EQ(group().transport_name(), "poll");
  EXPECT_THAT(log().text(), says("runs on poll, having passed over", "no more rings"));
  EXPECT_EQ(faults.alive, 0);
  EXPECT_TRUE(traffic.ends_intact());
}

struct LostWakeUp : FaultyTest {};
LOOPYARD_ON_SYSTEM_TRANSPORTS(LostWakeUp);

// The second loop is held back until the first has had time to go to sleep, where nothing could wake it.
TEST_P(LostWakeUp, FailsTheGroupsStartInsteadOfHangingIt) {
  Future<void> first_ended;
  const auto keep_future = [&first_ended](LoopSetup setup) {
    auto loop = make_loop(std::move(setup));
    if (loop->index() == 0) first_ended = loop->termination_future();
    return loop;
  };
  faults.adoption_error = [&first_ended](SocketRole /*role*/) {
    if (EventLoop::current()->index() == 0) return EMFILE;
    EXPECT_TRUE(first_ended.wait_for(20s));
    return 0;
  };
  EXPECT_THROW(add_group("deaf", {.threads = 2, .transport = "faulty", .loop_factory = keep_future}), Error);
  EXPECT_EQ(first_ended.failure().code(), std::errc::too_many_files_open);
  EXPECT_EQ(faults.alive, 0);
}

TEST_P(LostWakeUp, EndsTheLoopAndFailsItsTerminationAndItsGroups) {
  EventLoopGroup& deaf = add_group("deaf", {.transport = "faulty"});
  faults.adoption_error = [](SocketRole /*role*/) { return ENOSPC; };
  settled(deaf.rebuild_selectors());
  EXPECT_EQ(error_of(deaf[0].termination_future()), std::errc::no_space_on_device);
  EXPECT_THAT(complaint(deaf.termination_future()), says("deaf-1", "wake-up descriptor"));
}

struct RefusedSwap : ChannelTest {};
LOOPYARD_ON_TRANSPORTS(RefusedSwap, default_transport, "sim");

TEST_P(RefusedSwap, NeitherCrossesTheEdgeOfASimulationNorGainsOrLosesATransport) {
  const Pair pair = connected_pair({.server = {.pipeline = with<Echo>()}});
  EXPECT_EQ(error_of(group().swap_transport(is_simulated() ? "poll" : "sim")), Errc::wrong_transport);
  EXPECT_EQ(error_of(group().swap_transport(no_transport)), Errc::wrong_transport);
  EXPECT_EQ(group().transport_name(), GetParam());
  EXPECT_EQ(group()[0].stats().hand_overs, 0U);

  // The fixture's own waits keep a simulation's time, which runs out before any real thread has answered.
  const auto refusal_of = [](const Future<void>& future) {
    return future.wait_for(20s) ? future.failure().code() : std::error_code();
  };
  EventLoopGroup& blocking = add_group("blocking", {.transport = no_transport});
  EXPECT_EQ(refusal_of(blocking.swap_transport("poll")), Errc::wrong_transport);
  EXPECT_EQ(refusal_of(blocking.rebuild_selectors()), Errc::wrong_transport);
  EXPECT_EQ(refusal_of(pair.server.move_to(blocking[0])), Errc::wrong_transport);
  EventLoopGroup& beyond = add_group("beyond", {.transport = is_simulated() ? "poll" : "sim"});
  EXPECT_EQ(refusal_of(pair.server.move_to(beyond[0])), Errc::wrong_transport);
  beyond.shutdown_gracefully(0s, 1s).get();

  pair.client.write_and_flush("untouched").get();
  EXPECT_TRUE(pair.server.is_active());
}

struct Rebuild : FaultyTest {
  /// One faulty loop that echoes, until its first transport falls sick. Returns a client of it.
  End sicken(GroupOptions options, Errno error) {
    options.transport = "faulty";
    loop = &add_group("sick", std::move(options))[0];
    const Pair pair = connected_pair({.server = {.pipeline = with<Echo>(), .loops = loop}});
    faults.run_error = error;
    faults.sick_below = 1;
    loop->execute([] {});
    return pair.client;
  }

  [[nodiscard]] ::testing::AssertionResult recovers(const End& client) {
    if (!run_until([&] { return loop->stats().hand_overs == 1; })) return ::testing::AssertionFailure() << "no rebuild";
    client.write("well again");
    return receives(client, "well again");
  }

  EventLoop* loop = nullptr;
};
LOOPYARD_ON_SYSTEM_TRANSPORTS(Rebuild);

TEST_P(Rebuild, ReplacesEachInstanceOrKeepsTheOldOnes) {
  const Traffic traffic(*this, 2);
  faults.declines = [](int instance) { return instance == 5; };
  swap_transport("faulty");

  await(group().rebuild_selectors());
  EXPECT_EQ(faults.asked_for, 4);
  EXPECT_THAT(complaint(group().rebuild_selectors()), says("stays on faulty", "rebuild failed", "no more rings"));
  EXPECT_EQ(faults.alive, 2);
  EXPECT_EQ(group()[0].stats().hand_overs, 2U);
  EXPECT_TRUE(traffic.ends_intact());
}

TEST_P(Rebuild, Follows512EarlyEmptyWakeUps) {
  EXPECT_TRUE(recovers(sicken({}, 0)));
  EXPECT_GE(faults.waits_cut_short, 512);
  EXPECT_EQ(log().count("sick-1 rebuilds its transport, which woke early with nothing 512 times"), 1U);
}

TEST_P(Rebuild, IsTurnedOffByAThresholdUnderThree) {
  const End client = sicken({.rebuild_threshold = 2}, 0);
  ASSERT_TRUE(run_until([&] { return faults.waits_cut_short > 2000; }));
  EXPECT_EQ(faults.asked_for, 1);
}

TEST_P(Rebuild, FollowsAnErrorOfThePoller) {
  EXPECT_TRUE(recovers(sicken({}, EBADF)));
  EXPECT_EQ(log().count("sick-1 rebuilds its transport, which failed"), 1U);
}

TEST_P(Rebuild, ThatFailsLeavesTasksRunningAndIsTriedAgain) {
  const auto clock = std::make_shared<loopyard::testing::ManualClock>();
  faults.declines = [](int instance) { return instance == 1; };
  const End client = sicken({.clock = clock}, EBADF);
  ASSERT_TRUE(run_until([&] { return log().contains("no more rings"); }));
  for (int task = 0; task < 10; ++task) await(loop->submit([] {}));
  EXPECT_EQ(faults.asked_for, 2) << "it must rest before it tries again";

  ASSERT_TRUE(run_until([&] {
    await(clock->advance(1s, *loop));
    return faults.asked_for > 2;
  }));
  EXPECT_TRUE(recovers(client));
}

}  // namespace
}  // namespace hand_over_tests
