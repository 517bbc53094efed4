#include <map>
#include <random>

#include "support.hpp"

namespace loopyard::executor_tests {
namespace {

class Timers : public ExecutorTest {
 public:
  /// Milliseconds since the test began.
  [[nodiscard]] long elapsed() const { return (clock->now() - start) / 1ms; }

  ManualLoop& loop = add_stepped_loop();
  TimePoint start = clock->now();
};

TEST_F(Timers, FireAtTheirDeadlineAndNotANanosecondBefore) {
  const ScheduledFuture<int> timer = loop.schedule([] { return 42; }, 1h);
  EXPECT_EQ(timer.delay(), 1h);
  advance(loop, 1h - 1ns);
  EXPECT_FALSE(timer.is_done());
  EXPECT_EQ(timer.delay(), 1ns);
  advance(loop, 1ns);
  ASSERT_TRUE(timer.is_done());
  EXPECT_EQ(timer.get(), 42);
  advance(loop, 1s);
  EXPECT_EQ(timer.delay(), 0s);
}

TEST_F(Timers, NeverFireEarlyByTheSystemsClock) {
  for (const std::string& transport : ways_to_sleep()) {
    EventLoopGroup& group = add_group({.threads = 2, .transport = transport});
    for (Duration delay = 1us; delay < 10ms; delay *= 3) {
      const auto before = std::chrono::steady_clock::now();
      EXPECT_GE(settled(group.schedule(std::chrono::steady_clock::now, delay)) - before, delay);
    }
  }
}

TEST_F(Timers, ANegativeDelayIsNone) {
  loop.schedule(journal.adds("zero"), 0s);
  loop.schedule(journal.adds("negative"), -1h);
  loop.schedule(journal.adds("least"), std::chrono::hours::min());
  advance(loop);
  EXPECT_THAT(journal.lines(), ElementsAre("zero", "negative", "least"));
}

TEST_F(Timers, ABadPeriodIsRefusedByItsValue) {
  EXPECT_THAT(thrown_by([&] { loop.schedule_at_fixed_rate([] {}, 0s, 0s); }), HasSubstr("0"));
  EXPECT_THAT(thrown_by([&] { loop.schedule_with_fixed_delay([] {}, 0s, -7ns); }), HasSubstr("-7"));
  EXPECT_THAT(thrown_by([&] { loop.schedule_at_fixed_rate([] {}, -3ns, 1s); }), HasSubstr("-3"));
}

TEST_F(Timers, OneThatIsDueOnArrivalKeepsItsPlace) {
  loop.execute([this] { loop.schedule(journal.adds("earlier"), 1ms); });
  advance(loop);
  std::jthread([this] { loop.schedule(journal.adds("later"), 2ms); }).join();
  std::jthread([this] { loop.schedule(journal.adds("tie"), 1ms); }).join();
  advance(loop, 1s);
  EXPECT_THAT(journal.lines(), ElementsAre("earlier", "tie", "later"));
}

TEST_F(Timers, AFixedRateMakesUpMissedRunsAndAFixedDelayDoesNot) {
  std::vector<long> runs;
  const auto slow_task = [&] {
    runs.push_back(elapsed());
    clock->advance(1ms);
  };
  const ScheduledFuture<void> rate = loop.schedule_at_fixed_rate(slow_task, 5ms, 10ms);
  advance(loop, 5ms);
  EXPECT_EQ(rate.delay(), 9ms);
  advance(loop, 30ms);
  EXPECT_THAT(runs, ElementsAre(5, 36, 37, 38));
  EXPECT_EQ(rate.delay(), 6ms);
  EXPECT_FALSE(rate.is_done());
  rate.cancel();

  runs.clear();
  const ScheduledFuture<void> delay = loop.schedule_with_fixed_delay(slow_task, 0ms, 10ms);
  advance(loop);
  EXPECT_EQ(delay.delay(), 10ms);
  advance(loop, 30ms);
  EXPECT_THAT(runs, ElementsAre(39, 70));
  delay.cancel();
}

TEST_F(Timers, AThrowFailsTheFutureAndEndsRepetitionUnlogged) {
  int runs = 0;
  const auto once = loop.schedule(Fails{}, 1s);
  const auto repeated = loop.schedule_at_fixed_rate([&runs] { return ++runs == 3 ? Fails{}() : 0; }, 1s, 1s);
  advance(loop, 1h);
  EXPECT_EQ(runs, 3);
  EXPECT_THROW(once.get(), std::range_error);
  EXPECT_THROW(repeated.get(), std::range_error);
  EXPECT_THAT(log.lines(), IsEmpty());
}

TEST_F(Timers, CancellingFromAnotherThreadFreesTheTimerLongBeforeItIsDue) {
  const auto token = std::make_shared<int>();
  const auto timer = loop.schedule([token] {}, 24h);
  advance(loop);
  ASSERT_EQ(loop.stats().timers, 1U);
  std::jthread([&] { EXPECT_TRUE(timer.cancel()); }).join();
  advance(loop);
  EXPECT_EQ(loop.stats().timers, 0U);
  EXPECT_EQ(token.use_count(), 1);
}

TEST_F(Timers, OnlyAPeriodicTaskCanBeCancelledWhileItRuns) {
  std::vector<bool> cancelled;
  Future<void> once;
  Future<void> repeated;
  Future<void> victim;
  once = loop.schedule([&] { cancelled.push_back(once.cancel()); }, 1s);
  repeated = loop.schedule_at_fixed_rate([&] { cancelled.push_back(repeated.cancel() && victim.cancel()); }, 2s, 1s);
  victim = loop.schedule(journal.adds("due in the same turn"), 2s);
  advance(loop, 1h);
  EXPECT_THAT(cancelled, ElementsAre(false, true));
  EXPECT_TRUE(once.is_success());
  EXPECT_TRUE(repeated.is_cancelled());
  EXPECT_THAT(journal.lines(), IsEmpty());
}

TEST_F(Timers, OneThatRacesItsCancellationFiresOrIsCancelledAndIsFreed) {
  EventLoop& live = add_loop({.select_strategy = "adaptive"});
  const auto fired = std::make_shared<std::atomic<int>>();
  int kept = 0;
  for (int round = 0; round < 3000; ++round) {
    const Future<int> once = live.schedule([fired] { return ++*fired; }, round % 7 * 1us);
    const Future<void> repeated = live.schedule_with_fixed_delay([fired] {}, 0s, 1us);
    for (int spin = 0; spin < round % 300 && !once.is_done(); ++spin) continue;
    kept += once.cancel() ? 0 : 1;
    ASSERT_TRUE(repeated.cancel());
    catch_up(live);
  }
  EXPECT_TRUE(eventually([&] { return fired.use_count() == 1; }));
  EXPECT_EQ(*fired, kept);
}

TEST_F(Timers, EverySumAndConversionSaturates) {
  advance(loop, 1h);
  const std::vector<Future<void>> distant{
      loop.schedule(journal.adds("forever"), forever),
      loop.schedule(journal.adds("hours"), std::chrono::hours::max()),
      loop.schedule(journal.adds("unsigned"), std::chrono::duration<std::uint64_t>::max()),
      loop.schedule(journal.adds("real"), std::chrono::duration<double>(1e300)),
      loop.schedule_at_fixed_rate(journal.adds("rate"), 0s, forever),
      loop.schedule_with_fixed_delay(journal.adds("delay"), 0s, std::chrono::seconds::max())};
  advance(loop);
  advance(loop, std::chrono::years(200));
  EXPECT_THAT(journal.lines(), ElementsAre("rate", "delay"));
  for (const Future<void>& timer : distant) EXPECT_TRUE(timer.cancel());
}

TEST_F(Timers, AHugeDelayLetsARealLoopSleep) {
  for (const std::string& transport : ways_to_sleep()) {
    for (const Duration delay : {forever, Duration(std::chrono::years(100)), Duration(0x100000001 * 1ms)}) {
      EventLoop& live = add_loop({.transport = transport});
      const Future<void> timer = live.schedule([] {}, delay);
      wait_until_asleep(live);
      EXPECT_FALSE(timer.is_done()) << transport;
    }
  }
  EXPECT_THAT(log.lines(), IsEmpty());
}

TEST_F(Timers, ADueTimerJoinsTheBackOfTheQueue) {
  loop.schedule(journal.adds("timer"), 1s);
  advance(loop);
  loop.execute([this] {
    journal.add("queued before");
    loop.execute(journal.adds("queued after"));
  });
  advance(loop, 1s);
  EXPECT_THAT(journal.lines(), ElementsAre("queued before", "timer", "queued after"));
}

/// Does the same to a loop and to a sorted map.
class TimerModel {
 public:
  TimerModel(Timers& test, unsigned seed) : test_(test), random_(seed) {}
  ~TimerModel() {
    for (const auto& entry : pending_) entry.second.cancel();
  }

  void change() {
    if (random_() % 4 != 0 || pending_.empty()) return arm();
    const auto victim = std::next(pending_.begin(), static_cast<long>(random_() % pending_.size()));
    EXPECT_TRUE(victim->second.cancel());
    pending_.erase(victim);
  }

  void step() {
    for (auto changes = random_() % 4; changes > 0; --changes) change();
    test_.loop.execute([this] { change(); });
    test_.advance(test_.loop);
    // To just before the next deadline, onto it, or past any number of them.
    const Duration next = pending_.empty() ? 1s : pending_.begin()->first.first - test_.clock->now();
    const std::array<Duration, 4> jumps{next - 1ns, next, random_delay(56), 0s};
    test_.advance(test_.loop, std::min<Duration>(jumps[random_() % 4], 24h * 400));
    if (!pending_.empty()) {
      ASSERT_GT(pending_.begin()->first.first, test_.clock->now()) << "a due timer did not fire";
    }
    ASSERT_EQ(test_.loop.stats().timers, pending_.size());
  }

  int fired = 0;

 private:
  using Place = std::pair<TimePoint, int>;

  /// Each power of two is as likely as any other.
  Duration random_delay(unsigned bits) { return Duration(random_() >> (63 - random_() % bits)); }

  void arm() {
    const TimePoint now = test_.clock->now();
    const bool tie = !pending_.empty() && random_() % 4 == 0;
    const auto other = std::next(pending_.begin(), tie ? static_cast<long>(random_() % pending_.size()) : 0);
    const Place place(tie ? std::max(now, other->first.first) : now + random_delay(58), ++armed_);
    pending_[place] = test_.loop.schedule([this, place] { fire(place); }, place.first - now);
  }

  void fire(Place place) {
    EXPECT_EQ(place.second, pending_.begin()->first.second) << "out of order";
    EXPECT_LE(place.first, test_.clock->now()) << "early";
    pending_.erase(place);
    if (++fired % 4 == 0) change();
  }

  Timers& test_;
  std::mt19937_64 random_;
  std::map<Place, Future<void>> pending_;
  int armed_ = 0;
};

TEST_F(Timers, FireInTheOrderOfASortedListFromNanosecondsToYears) {
  for (unsigned seed = 1; seed <= 4; ++seed) {
    SCOPED_TRACE(seed);
    TimerModel model(*this, seed);
    for (int step = 0; step < 1000 && !HasFailure(); ++step) model.step();
    EXPECT_GT(model.fired, 1000);
  }
  EXPECT_GT(clock->now() - start, std::chrono::years(10));
}

}  // namespace
}  // namespace loopyard::executor_tests
