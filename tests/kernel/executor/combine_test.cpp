#include <set>

#include "support.hpp"

namespace loopyard::executor_tests {
namespace {

using Combine = ExecutorTest;
using Offload = ExecutorTest;
using LoopLocals = ExecutorTest;
using Box = std::unique_ptr<int>;

TEST_F(Combine, WhenAllKeepsTheOrderOfItsInputs) {
  const std::array<Promise<Box>, 3> promises;
  const auto all = when_all(std::array{promises[0].future(), promises[1].future(), promises[2].future()});
  for (const int index : {2, 0, 1}) {
    EXPECT_FALSE(all.is_done());
    promises.at(static_cast<std::size_t>(index)).set_success(std::make_unique<int>(index));
  }
  const std::vector<Box> values = settled(all);
  EXPECT_THAT(values, ElementsAre(::testing::Pointee(0), ::testing::Pointee(1), ::testing::Pointee(2)));
  EXPECT_TRUE(when_all(std::vector<Future<void>>()).is_success());
}

TEST_F(Combine, WhenAllMixesTypesAndLoopsAndNests) {
  EventLoopGroup& group = add_group({.threads = 3});
  const auto boxes = when_all(std::vector{group.submit([] { return std::make_unique<int>(1); })});
  const auto [nested, nothing, text] =
      settled(when_all(boxes, group.schedule([] {}, 1ms), group.submit([] { return std::string("text"); })));
  EXPECT_EQ(*nested.at(0), 1);
  EXPECT_EQ(text, "text");
}

TEST_F(Combine, WhenAllFailsWithTheFirstFailureAndCancelsTheRest) {
  const std::array<Promise<void>, 3> promises;
  const auto all = when_all(promises[0].future(), promises[1].future(), shield(promises[2].future()));
  promises[1].set_failure(std::range_error("boom"));
  EXPECT_THROW(settled(all), std::range_error);
  EXPECT_TRUE(promises[0].future().is_cancelled());
  EXPECT_TRUE(promises[2].try_success()) << "it was shielded";
}

TEST_F(Combine, WhenAnyGivesTheFirstToFinishAndCancelsTheRest) {
  const std::array<Promise<Box>, 2> promises;
  const Future<Winner<Box>> any = when_any(promises[0].future(), promises[1].future());
  promises[1].set_success(std::make_unique<int>(7));
  const Winner<Box> winner = settled(any);
  EXPECT_EQ(winner.index, 1U);
  EXPECT_EQ(*winner.value, 7);
  EXPECT_TRUE(promises[0].future().is_cancelled());

  const Promise<void> pending;
  EXPECT_EQ(settled(when_any(pending.future(), ready_future(), ready_future())).index, 1U);
  EXPECT_THROW(settled(when_any(failed_future(Timeout()), ready_future())), Timeout);
  EXPECT_THAT(thrown_by([] { return when_any(std::vector<Future<int>>()); }), HasSubstr("0 futures"));
  EXPECT_THROW(static_cast<void>(when_any(Future<int>())), Error);
}

TEST_F(Combine, CancellationPassesBothWays) {
  ManualLoop& loop = add_stepped_loop();
  const auto check = [&](auto combine) {
    const std::array<Promise<int>, 2> promises;
    EXPECT_TRUE(combine(promises[0].future()).cancel());
    EXPECT_TRUE(promises[0].future().is_cancelled());
    const auto result = combine(promises[1].future());
    promises[1].future().cancel();
    EXPECT_TRUE(result.is_cancelled());
  };
  check([](const Future<int>& input) { return when_all(input); });
  check([](const Future<int>& input) { return when_any(input); });
  check([&](const Future<int>& input) { return with_timeout(loop, input, 1s); });
  advance(loop);
  EXPECT_EQ(loop.stats().timers, 0U);
}

TEST_F(Combine, TheResultBelongsToTheCallersLoop) {
  EventLoopGroup& group = add_group({.threads = 2});
  const Promise<void> promise = group[1].make_promise();
  const Future<EventLoop*> heard_on = run_on(group[0], [&] {
    EXPECT_THROW(when_all(shield(promise.future())).wait(), BlockingOperation);
    return when_all(std::vector{promise.future()}).then(EventLoop::current);
  });
  promise.set_success();
  EXPECT_EQ(settled(heard_on), &group[0]);
}

TEST_F(Combine, WithTimeoutCancelsWhicheverLoses) {
  ManualLoop& loop = add_stepped_loop();
  const Promise<Box> quick;
  const std::array<Promise<void>, 2> slow;
  slow[1].set_uncancellable();
  const Future<Box> in_time = with_timeout(loop, quick.future(), 1h);
  const std::array late{with_timeout(loop, slow[0].future(), 1s), with_timeout(loop, slow[1].future(), 1s)};
  advance(loop, 1s - 1ns);
  EXPECT_FALSE(late[0].is_done());
  ASSERT_EQ(loop.stats().timers, 3U);

  quick.set_success(std::make_unique<int>(7));
  advance(loop, 1ns);
  EXPECT_EQ(loop.stats().timers, 0U);
  EXPECT_EQ(*in_time.get(), 7);
  for (const Future<void>& future : late) EXPECT_THROW(future.get(), Timeout);
  EXPECT_TRUE(slow[0].future().is_cancelled());
  EXPECT_THROW(settled(with_timeout(loop, loop.submit(Fails{}), 1s)), std::range_error);
}

TEST_F(Combine, WithTimeoutSettlesWhenItsLoopShutsDown) {
  const Promise<int> never_kept;
  const Future<int> result = with_timeout(add_loop(), never_kept.future(), 1h);
  engine = Engine();
  EXPECT_TRUE(result.is_cancelled());
}

TEST_F(Combine, AValueThatRacesTheTimeoutIsDeliveredOrRefused) {
  EventLoop& loop = add_loop({.select_strategy = "adaptive"});
  for (int round = 0; round < 2000; ++round) {
    const Promise<Box> promise;
    const Future<Box> result = with_timeout(loop, promise.future(), 0s);
    for (int spin = 0; spin < round % 400 && !result.is_done(); ++spin) continue;
    const bool taken = promise.try_success(std::make_unique<int>(round));
    ASSERT_TRUE(result.wait_for(patience));
    ASSERT_EQ(result.is_success(), taken) << result.failure().message();
  }
}

TEST_F(Combine, RacingInputsDecideOnce) {
  for (int round = 0; round < 500; ++round) {
    const std::array<Promise<int>, 4> promises;
    const auto all = when_all(promises[0].future(), promises[1].future());
    const auto any = when_any(promises[2].future(), promises[3].future());
    race([&] { return promises[0].try_success(0) && promises[2].try_success(0); },
         [&] { return promises[1].try_success(1) && promises[3].try_success(1); });
    ASSERT_EQ(settled(all), std::tuple(0, 1));
    ASSERT_EQ(settled(any).index, static_cast<std::size_t>(settled(any).value));
  }
}

TEST_F(LoopLocals, EachLoopHasAValueOfItsOwnOnACacheLineOfItsOwn) {
  EventLoopGroup& group = add_group({.threads = 3});
  const LoopLocal<std::size_t> counts(group, [](EventLoop& loop) { return 1000 * loop.index(); });
  for (int task = 0; task < 300; ++task) group.execute([&counts] { ++*counts; });
  EXPECT_THAT(settled(counts.collect([](std::size_t count) { return count; })), ElementsAre(100, 1100, 2100));

  const LoopLocal<std::atomic<char>> flags(group);
  for (std::size_t index = 0; index < flags.size(); ++index) {
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(&flags[index]) % 128, 0U);
    EXPECT_EQ(run_on(group[index], [&] { return &flags.get(); }), &flags[index]);
  }
}

TEST_F(LoopLocals, AnyOtherThreadIsRefused) {
  const LoopLocal<int> values(engine.add_group("shards", {.threads = 1}));
  EXPECT_THAT(thrown_by<Error>([&] { return *values; }), HasSubstr("shards"));
  EXPECT_THROW(run_on(add_loop(), [&] { return *values; }), Error);
  EXPECT_THROW(static_cast<void>(values[1]), std::out_of_range);
}

TEST_F(LoopLocals, CollectKeepsTheValuesAlive) {
  ManualLoop& loop = add_stepped_loop();
  const auto name = [](EventLoop& owner) { return owner.name() + std::string(100, ' '); };
  const auto names = LoopLocal<std::string>(loop.group(), name).collect([](std::string& value) { return value; });
  EXPECT_THAT(settled(names), ElementsAre(name(loop)));
}

TEST_F(Offload, CallsRunOnAWorkerAndCompleteInOrderOnTheCallersLoop) {
  EventLoopGroup& workers = add_group({.threads = 3, .transport = no_transport});
  EventLoop& loop = add_loop();
  const Offloader offloader(workers);
  int started = 0;
  std::vector<int> completed;
  const auto work = [&] {
    EXPECT_TRUE(workers.in_event_loop());
    return started++ % 7 == 0 ? Fails{}() : 0;
  };
  for (int call = 0; call < 2000; ++call) {
    loop.execute([&, call] { offloader.submit(work).add_listener([&, call] { completed.push_back(call); }); });
  }
  const auto last = [&] { return offloader.submit([] {}).then(EventLoop::current); };
  EXPECT_EQ(settled(run_on(loop, last)), &loop);
  EXPECT_EQ(completed.size(), 2000U);
  EXPECT_TRUE(std::is_sorted(completed.begin(), completed.end()));
}

TEST_F(Offload, DifferentOffloadersSpreadOverTheGroup) {
  EventLoopGroup& workers = add_group({.threads = 3, .transport = no_transport});
  std::set<EventLoop*> used;
  for (int count = 0; count < 3; ++count) used.insert(settled(Offloader(workers).submit(EventLoop::current)));
  EXPECT_EQ(used.size(), 3U);
  EXPECT_THROW(settled(Offloader(workers).submit(Fails{})), std::range_error);
}

TEST_F(Offload, AResultWaitsForTheExecutorThatWasGiven) {
  EventLoop& worker = add_loop({.transport = no_transport});
  Inbox inbox;
  const Future<Box> result = Offloader(worker, inbox).submit([] { return std::make_unique<int>(7); });
  result.add_listener(journal.adds("listener"));
  catch_up(worker);
  EXPECT_FALSE(result.is_done());
  while (inbox.run_one()) continue;
  EXPECT_EQ(*result.get(), 7);
  EXPECT_THAT(journal.lines(), ElementsAre("listener"));

  EventLoop& loop = add_loop();
  EXPECT_EQ(settled(Offloader(worker, loop).submit([] {}).then(EventLoop::current)), &loop);
}

TEST_F(Offload, AResultFollowsAChannelThatMovesAndOutlivesOneThatCloses) {
  EventLoop& worker = add_loop({.transport = no_transport});
  EventLoopGroup& group = add_group({.threads = 2});
  Channel channel = Channel::from_socket(::dup(sockets.ends[0]));
  settled(group[0].register_channel(channel));
  const Offloader offloader(worker, channel.executor());

  const Hold hold(worker);
  const Future<EventLoop*> heard_on = offloader.submit([] {}).then(EventLoop::current);
  run_on(group[0], [&] { EXPECT_THROW(heard_on.wait(), BlockingOperation); });
  settled(channel.move_to(group[1]));
  hold.release();
  EXPECT_EQ(settled(heard_on), &group[1]);

  settled(std::exchange(channel, {}).abort());
  catch_up(group[1]);
  EXPECT_EQ(settled(offloader.submit([] { return 7; })), 7);
  settled(group.shutdown_gracefully(0s));
  EXPECT_EQ(settled(offloader.submit([] { return 7; }).then([](int value) { return value + 1; })), 8);
}

TEST_F(Offload, EveryCallSettlesWhicheverSideEndsFirst) {
  EventLoop& worker = add_loop({.transport = no_transport});
  EventLoop& loop = add_loop();
  const Offloader offloader(worker, loop);
  const Hold hold(worker);
  EXPECT_TRUE(offloader.submit(journal.adds("cancelled")).cancel());
  const Future<int> orphan = offloader.submit([] { return 7; });
  settled(loop.shutdown_gracefully(0s));
  hold.release();
  EXPECT_EQ(settled(orphan), 7);

  const Hold again(worker);
  const Future<void> unstarted = offloader.submit(journal.adds("dropped"));
  worker.shutdown_now();
  EXPECT_TRUE(unstarted.is_cancelled());
  EXPECT_THROW(offloader.submit([] {}), RejectedExecution);
  EXPECT_THAT(journal.lines(), IsEmpty());
}

}  // namespace
}  // namespace loopyard::executor_tests
