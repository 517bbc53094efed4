#include <atomic>
#include <future>

#include <nlohmann/json.hpp>

#include <loopyard/loopyard.hpp>

#include "sandbox.hpp"

namespace engine_test {

using namespace loopyard;
using namespace sandbox;
using namespace std::chrono_literals;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

struct Last final : Chooser {
  std::size_t choose(const Loops& loops, const Hint& /*hint*/) noexcept override { return loops.size() - 1; }
};

TEST(EngineGroups, NeedNoManifestAndAreFoundByName) {
  Engine engine;
  EventLoopGroup& workers = engine.add_group("workers", {.threads = 3});
  EXPECT_EQ(workers.transport_name(), default_transport);
  EXPECT_EQ(workers.chooser_name(), "round_robin");

  const Engine moved = std::move(engine);
  EXPECT_EQ(&moved.group("workers"), &workers);
  EXPECT_EQ(workers.submit([] { return 42; }).get(), 42);
  EXPECT_THAT(refusal([&] { return &moved.group("worker"); }), HasSubstr(R"(did you mean "workers")"));
}

TEST(EngineGroups, HaveNamesOfTheirOwn) {
  Engine engine;
  engine.add_group("workers", {.threads = 1});
  EXPECT_THAT(refusal([&] { return &engine.add_manual_loop("workers"); }), HasSubstr("already has a group"));
  EXPECT_EQ(engine.groups().size(), 1U);
}

TEST(EngineGroups, UseClassesOfTheProgramWhichOtherEnginesDoNotSee) {
  Engine engine;
  engine.add_chooser<Last>("last");
  engine.apply(Manifest::from_json(R"({"groups": {"workers": {"threads": 3, "chooser": "last"}}})"));
  EXPECT_EQ(engine.group("workers").next().index(), 2U);
  EXPECT_THAT(refusal([&] { return &engine.add_group("other", {.threads = 1, .chooser = {"last", R"({"a": 1})"}}); }),
              HasSubstr("takes no options"));
  EXPECT_THAT(refusal([] { Engine().add_group("workers", {.threads = 1, .chooser = "last"}); }),
              HasSubstr("no chooser called"));
}

TEST(EngineGroups, AManifestThatFailsHalfWayLeavesNothingRunning) {
  Engine engine;
  const auto manifest = Manifest::from_json(R"({"groups": {
    "good": {"threads": 1, "transport": "poll"},
    "bad": {"threads": 1, "transport": "pol"}}})");
  EXPECT_THAT(refusal([&] { return engine.apply(manifest); }), says(":3: groups.bad", R"(did you mean "poll")"));
  EXPECT_THAT(engine.groups(), IsEmpty());
  EXPECT_THAT(mapped("transport-"), IsEmpty());
}

TEST(EngineLog, SaysWhyATransportWasPassedOver) {
  std::string lines;
  const auto sink = [&](LogLevel /*level*/, std::string_view line) { lines.append(line) += '\n'; };
  const Engine engine = Engine::from_json(R"({"groups": {"workers": {"threads": 1, "transport": ["warp", "poll"]}}})",
                                          {.log_sink = sink, .log_level = LogLevel::info});
  EXPECT_EQ(engine.group("workers").transport_name(), "poll");
  EXPECT_THAT(lines, says(R"(no transport called "warp")", "transport-poll.so"));
}

TEST(EngineLog, KeepsToItsLevelAndSurvivesASinkThatThrows) {
  int calls = 0;
  const auto sink = [&](LogLevel /*level*/, std::string_view /*line*/) {
    throw std::out_of_range(std::to_string(++calls));
  };
  const Engine engine({.log_sink = sink, .log_level = LogLevel::error});
  engine.log().write(LogLevel::warning, "dropped");
  engine.log().write(LogLevel::error, "this goes to standard error instead");
  EXPECT_EQ(calls, 1);
}

TEST(EngineSections, BelongToTheProgramThatClaimsThem) {
  const char* const text = R"({"database": {"pool": 8, "id": 18446744073709551615}})";
  Engine engine = Engine::from_json(text, {.sections = {"database", "cache"}});
  EXPECT_EQ(engine.section("database")["pool"], 8);
  EXPECT_EQ(engine.section("database")["id"], UINT64_MAX);
  EXPECT_EQ(engine.section("cache").value("size", 5), 5);
  EXPECT_THAT(refusal([&] { return engine.section("other"); }), HasSubstr("EngineOptions::sections"));
  EXPECT_THAT(refusal([&] { return Engine::from_json(text); }), HasSubstr(R"(unknown key "database")"));
  EXPECT_THAT(refusal([] { return Engine::from_json("{}", {.sections = {"groups"}}); }), HasSubstr("taken"));

  engine.apply(Manifest::from_json(R"({"database": {"pool": 2}})", {"database"}));
  EXPECT_EQ(engine.section("database")["pool"], 2);
}

TEST(EngineSwaps, ReachEveryGroupThatHasATransport) {
  Engine engine;
  const EventLoopGroup& boss = engine.add_group("boss", {.threads = 1});
  const EventLoopGroup& workers = engine.add_group("workers", {.threads = 2});
  const EventLoopGroup& blocking = engine.add_group("blocking", {.threads = 1, .transport = no_transport});
  engine.swap_transport("poll").get();
  EXPECT_EQ(boss.transport_name(), "poll");
  EXPECT_EQ(workers.transport_name(), "poll");
  EXPECT_EQ(blocking.transport_name(), no_transport);
  EXPECT_THAT(refusal([&] { engine.swap_transport("warp").get(); }), HasSubstr("warp"));
  EXPECT_EQ(workers.transport_name(), "poll");
}

TEST(EngineSwaps, AChooserThatOneGroupRefusesChangesNone) {
  Engine engine;
  const EventLoopGroup& two = engine.add_group("two", {.threads = 2, .chooser = "round_robin"});
  const EventLoopGroup& three = engine.add_group("three", {.threads = 3});
  EXPECT_THAT(refusal([&] { engine.swap_chooser("power_of_two").get(); }), HasSubstr("refused"));
  EXPECT_EQ(two.chooser_name(), "round_robin");
  engine.swap_chooser("hash").get();
  EXPECT_EQ(two.chooser_name(), "hash");
  EXPECT_EQ(three.chooser_name(), "hash");
}

TEST(EngineSwaps, ReachAManualLoopWhileItsThreadWaits) {
  Engine engine;
  const ManualLoop& manual = engine.add_manual_loop("main");
  engine.add_group("workers", {.threads = 1});
  ASSERT_TRUE(engine.swap_transport("poll").wait_for(10s));
  EXPECT_EQ(manual.group().transport_name(), "poll");
}

TEST(EngineEnd, StartsEveryDrainBeforeItWaitsForAny) {
  std::array<std::promise<void>, 2> draining;
  std::atomic<int> met = 0;
  {
    Engine engine;
    for (std::size_t own = 0; own < 2; ++own) {
      engine.add_group(std::to_string(own), {.threads = 1}).add_shutdown_hook([&, own] {
        draining[own].set_value();
        met += draining[1 - own].get_future().wait_for(10s) == std::future_status::ready ? 1 : 0;
      });
    }
  }
  EXPECT_EQ(met, 2);
  EXPECT_THAT(mapped("transport-"), IsEmpty());
}

TEST(EngineEnd, RunsAManualLoopsTasksAndLeavesOtherEnginesRunning) {
  Engine survivor;
  EventLoopGroup& workers = survivor.add_group("main", {.threads = 1});
  bool ran = false;
  Engine().add_manual_loop("main").execute([&] { ran = true; });
  EXPECT_TRUE(ran);
  EXPECT_EQ(workers.submit([] { return 1; }).get(), 1);
}

}  // namespace engine_test
