#include "support.hpp"

namespace loopyard::executor_tests {
namespace {

using Combine = ExecutorTest;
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

}  // namespace
}  // namespace loopyard::executor_tests
