#include <algorithm>
#include <array>
#include <chrono>
#include <memory>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <loopyard/contract.hpp>
#include <loopyard/testing/fake_loops.hpp>

#include "loader/registry.hpp"

namespace loopyard {
namespace {

using namespace std::chrono_literals;
using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Ge;
using ::testing::HasSubstr;
using ::testing::Le;
using Numbers = std::vector<std::size_t>;

constexpr std::array bundled{"round_robin", "power_of_two", "least_connections", "least_busy", "hash", "auto_scale"};

/// A bundled plugin, loaded from its file, and loops for it to choose from.
struct Bench {
  Bench(const std::string& name, std::size_t size, std::string_view options = "{}") : loops(size) {
    const std::shared_ptr<Log> log(std::shared_ptr<void>(), &standard_log());
    chooser = host::Registry({}, log).find(PluginKind::chooser, name)->make_chooser(options, size, log);
  }

  std::size_t pick(const Hint& hint = {}) const { return chooser->choose(loops, hint); }

  Numbers picks(std::size_t count) const {
    Numbers chosen(count);
    std::generate(chosen.begin(), chosen.end(), [this] { return pick(); });
    return chosen;
  }

  /// How often each loop is picked.
  Numbers tally(std::size_t count) const {
    Numbers times(loops.size());
    for (const std::size_t loop : picks(count)) ++times.at(loop);
    return times;
  }

  Numbers channels() const {
    Numbers counts;
    for (std::size_t loop = 0; loop < loops.size(); ++loop) counts.push_back(loops.channels(loop));
    return counts;
  }

  /// Lets `elapsed` pass with the first loops at `ratios` and the others idle. Returns the loops that then get work.
  std::set<std::size_t> active_after(std::vector<double> ratios, Duration elapsed = 100ms) {
    pick();
    ratios.resize(loops.size());
    for (std::size_t loop = 0; loop < loops.size(); ++loop) loops[loop].busy_ratio = ratios[loop];
    loops.advance(elapsed);
    const Numbers chosen = picks(loops.size());
    return {chosen.begin(), chosen.end()};
  }

  testing::FakeLoops loops;
  std::shared_ptr<Chooser> chooser;
};

std::string refusal(const std::string& name, std::size_t size, std::string_view options) {
  try {
    const Bench bench(name, size, options);
  } catch (const Error& error) {
    return error.what();
  }
  return "accepted";
}

TEST(Rotation, StartsAtTheFirstLoopAndWraps) {
  EXPECT_THAT(Bench("round_robin", 3).picks(7), ElementsAre(0, 1, 2, 0, 1, 2, 0));
  EXPECT_THAT(Bench("power_of_two", 4).picks(6), ElementsAre(0, 1, 2, 3, 0, 1));
  EXPECT_THAT(Bench("power_of_two", 1).picks(2), ElementsAre(0, 0));
}

TEST(Rotation, IsExactlyEvenAcrossThreads) {
  for (const char* name : {"round_robin", "power_of_two", "hash", "auto_scale"}) {
    const Bench bench(name, 4);
    std::vector<Numbers> tallies(4);
    {
      std::vector<std::jthread> threads;
      threads.reserve(tallies.size());
      for (Numbers& tally : tallies) threads.emplace_back([&] { tally = bench.tally(10'001); });
    }
    for (std::size_t loop = 0; loop < 4; ++loop) {
      EXPECT_EQ(tallies[0][loop] + tallies[1][loop] + tallies[2][loop] + tallies[3][loop], 10'001U) << name;
    }
  }
}

TEST(PowerOfTwo, RefusesOtherSizesAndNamesTheRemedy) {
  EXPECT_THAT(refusal("power_of_two", 6, "{}"),
              AllOf(HasSubstr("6 loops"), HasSubstr("round_robin"), HasSubstr("4 or 8")));
}

TEST(Choosers, KeepThePluginContract) {
  for (const char* name : bundled) {
    for (const contract::ChooserCheck& check : contract::chooser_checks()) {
      const contract::Verdict verdict = check.run([name](std::size_t size) { return Bench(name, size).chooser; });
      EXPECT_EQ(verdict.outcome, contract::Outcome::passed) << name << ", " << check.name << ": " << verdict.reason;
    }
  }
}

TEST(Choosers, RefuseOptionsThatTheyDoNotKnow) {
  for (const char* name : bundled) {
    EXPECT_THAT(refusal(name, 4, R"({"colour": 1})"), HasSubstr("no option")) << name;
  }
}

TEST(LeastConnections, LevelsUnevenLoopsDuringABurst) {
  Bench bench("least_connections", 4);
  bench.loops[0].channels = 30;
  bench.loops[2].channels = 10;
  for (int channel = 0; channel < 50; ++channel) bench.loops.add_channel(*bench.chooser);
  EXPECT_THAT(bench.channels(), ElementsAre(30, 20, 20, 20));
}

TEST(LeastConnections, LoopsThatTieTakeEqualTurns) {
  Bench bench("least_connections", 5);
  EXPECT_THAT(bench.picks(5), ElementsAre(0, 1, 2, 3, 4));
  for (std::size_t loop = 0; loop < 5; ++loop) bench.loops[loop].channels = loop < 3 ? 9 : 2;
  EXPECT_THAT(bench.picks(4), ElementsAre(3, 4, 3, 4));
}

TEST(LeastBusy, FavoursIdleLoopsWithoutHerdingOntoOne) {
  Bench bench("least_busy", 4);
  for (std::size_t loop = 0; loop < 4; ++loop) bench.loops[loop].busy_ratio = 0.3 * static_cast<double>(loop);
  // Of the six pairs, the loops win three, two, one and none.
  EXPECT_THAT(bench.tally(6000),
              ElementsAre(AllOf(Ge(2800), Le(3200)), AllOf(Ge(1800), Le(2200)), AllOf(Ge(800), Le(1200)), 0));
}

TEST(LeastBusy, SpreadsABurstOverLoopsThatAreAboutAsBusy) {
  Bench bench("least_busy", 2);
  bench.loops[1].busy_ratio = 0.05;
  for (int channel = 0; channel < 100; ++channel) bench.loops.add_channel(*bench.chooser);
  EXPECT_THAT(bench.channels(), ElementsAre(50, 50));
  bench.loops[0].pending_tasks = 5;
  EXPECT_THAT(bench.tally(20), ElementsAre(0, 20));

  Bench exact("least_busy", 2, R"({"tolerance": 0})");
  exact.loops[1].busy_ratio = 0.05;
  EXPECT_THAT(exact.tally(20), ElementsAre(20, 0));
}

TEST(LeastBusy, RepeatsItsPicksForTheSameSeed) {
  EXPECT_EQ(Bench("least_busy", 8).picks(100), Bench("least_busy", 8).picks(100));
  EXPECT_NE(Bench("least_busy", 8).picks(100), Bench("least_busy", 8, R"({"seed": 7})").picks(100));
}

TEST(Hash, SpreadsKeysThatDifferInFewBits) {
  const Bench bench("hash", 6);
  for (const int shift : {0, 12, 48}) {
    Numbers times(6);
    for (std::uint64_t key = 0; key < 6000; ++key) ++times.at(bench.pick({.key = key << shift}));
    EXPECT_THAT(times, Each(AllOf(Ge(880), Le(1120)))) << shift;
  }
}

TEST(Hash, OneMoreLoopMovesOnlyTheKeysThatItTakes) {
  const Bench five("hash", 5);
  const Bench six("hash", 6);
  std::size_t moved = 0;
  for (int key = 0; key < 6000; ++key) {
    const std::size_t now = six.pick({.key = key});
    if (now == five.pick({.key = key})) continue;
    ASSERT_EQ(now, 5U) << key;
    ++moved;
  }
  EXPECT_THAT(moved, AllOf(Ge(880), Le(1120)));
}

TEST(Hash, GoesByKeyThenByHostThenInTurn) {
  const Bench bench("hash", 16);
  const auto loop_of = [&](const std::string& text, Key key = {}) {
    const Address peer = Address::parse(text);
    return bench.pick({.key = key, .peer = &peer});
  };
  std::set<std::size_t> by_ipv4;
  std::set<std::size_t> by_ipv6;
  for (int number = 1; number < 200; ++number) {
    const std::string host = "192.0.2." + std::to_string(number);
    by_ipv4.insert(loop_of(host + ":1"));
    by_ipv6.insert(loop_of("[2001:db8::" + std::to_string(number) + "]:1"));
    ASSERT_EQ(loop_of(host + ":1"), loop_of(host + ":2"));
    ASSERT_EQ(loop_of(host + ":1"), loop_of("[::ffff:" + host + "]:3"));
    ASSERT_EQ(loop_of(host + ":1", "user"), bench.pick({.key = "user"}));
  }
  EXPECT_EQ(by_ipv4.size(), 16U);
  EXPECT_EQ(by_ipv6.size(), 16U);
  EXPECT_THAT((Numbers{bench.pick(), loop_of("unix:/a"), loop_of("unix:/a")}), ElementsAre(0, 1, 2));
}

TEST(AutoScale, SuspendsIdleLoopsAStepAtATimeOnceItsPatienceEnds) {
  Bench bench("auto_scale", 6, R"({"window_ms": 100, "patience": 2, "down_step": 2, "min_loops": 3})");
  EXPECT_EQ(bench.active_after({}).size(), 6U);
  EXPECT_EQ(bench.active_after({}).size(), 6U);
  EXPECT_EQ(bench.active_after({}, 99ms).size(), 6U);
  EXPECT_THAT(bench.active_after({}, 1ms), ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(bench.active_after({}), ElementsAre(0, 1, 2));
  EXPECT_THAT(bench.active_after({}), ElementsAre(0, 1, 2));
}

TEST(AutoScale, KeepsLoopsThatHaveChannelsOrWereNotIdleInARow) {
  Bench bench("auto_scale", 4, R"({"window_ms": 100, "patience": 1, "down_step": 4})");
  bench.loops[3].channels = 1;
  bench.active_after({});
  EXPECT_THAT(bench.active_after({0, 0.5}), ElementsAre(1, 3));
  EXPECT_THAT(bench.active_after({}), ElementsAre(1, 3));
  EXPECT_THAT(bench.active_after({}), ElementsAre(3));
}

TEST(AutoScale, EachOverloadedLoopWakesOneMoreUpToTheStepAndTheMaximum) {
  Bench bench("auto_scale", 9, R"({"window_ms": 100, "patience": 1, "up_step": 2, "max_loops": 7})");
  ASSERT_THAT(bench.active_after({}, 1h), ElementsAre(0)) << "a long silence counts as many windows";
  const std::vector<double> saturated(9, 1.0);
  Numbers sizes;
  for (int window = 0; window < 7; ++window) sizes.push_back(bench.active_after(saturated).size());
  EXPECT_THAT(sizes, ElementsAre(1, 2, 3, 5, 7, 7, 7));
}

TEST(AutoScale, GrowthWinsOverShrinking) {
  Bench bench("auto_scale", 4, R"({"window_ms": 100, "patience": 0})");
  ASSERT_THAT(bench.active_after({0.5, 0.5, 0.5}), ElementsAre(0, 1, 2));
  EXPECT_THAT(bench.active_after({0.9}), ElementsAre(0, 1, 2, 3));
}

TEST(AutoScale, AlwaysHasALoopToGive) {
  EXPECT_THAT(Bench("auto_scale", 3, R"({"min_loops": 0})").active_after({}, 1h), ElementsAre(0));
}

TEST(AutoScale, CallersGoOnChoosingWhileOneOfThemJudges) {
  const Bench bench("auto_scale", 4, R"({"window_ms": 1, "patience": 0})");
  std::vector<std::set<std::size_t>> seen(3);
  {
    std::vector<std::jthread> threads;
    threads.reserve(seen.size());
    for (auto& chosen : seen) {
      threads.emplace_back([&, loops = bench.loops]() mutable {
        for (int call = 0; call < 20'000; ++call) {
          for (std::size_t loop = 0; loop < 4; ++loop) loops[loop].busy_ratio = call / 8 % 2;
          loops.advance(1ms);
          chosen.insert(bench.chooser->choose(loops, {}));
        }
      });
    }
  }
  EXPECT_THAT(seen, Each(Each(Le(3))));
}

TEST(AutoScale, RefusesEachBadOptionByName) {
  for (const std::string option :
       {R"("min_loops": -1)", R"("min_loops": 3, "max_loops": 2)", R"("max_loops": 0)", R"("max_loops": 5)",
        R"("window_ms": 0)", R"("window_ms": 1.5)", R"("scale_down_below": -0.1)", R"("scale_up_above": 1.1)",
        R"("scale_down_below": 0.5, "scale_up_above": 0.5)", R"("up_step": 0)", R"("down_step": 0)",
        R"("patience": -1)", R"("patience": "long")"}) {
    EXPECT_THAT(refusal("auto_scale", 4, "{" + option + "}"), HasSubstr(option.substr(1, option.find('"', 1) - 1)));
  }
}

}  // namespace
}  // namespace loopyard
