// The fake loops, and the checks of choosers that run on them.

#include <mutex>
#include <thread>

#include <gmock/gmock.h>

#include <loopyard/contract.hpp>
#include <loopyard/testing/fake_loops.hpp>

namespace loopyard::choosers_test {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

using Choose = std::function<std::size_t(const Loops&, const Hint&)>;

struct Scripted final : Chooser {
  explicit Scripted(Choose its_script) : script(std::move(its_script)) {}
  std::size_t choose(const Loops& loops, const Hint& hint) noexcept override { return script(loops, hint); }

  Choose script;
};

std::vector<std::string_view> failures_of(const Choose& script) {
  std::vector<std::string_view> names;
  for (const contract::ChooserCheck& check : contract::chooser_checks()) {
    const contract::Verdict verdict = check.run([&](std::size_t) { return std::make_shared<Scripted>(script); });
    if (verdict.outcome == contract::Outcome::failed) names.push_back(check.name);
  }
  return names;
}

std::size_t emptier_end(const Loops& loops, const Hint& /*hint*/) {
  return loops.channels(0) <= loops.channels(loops.size() - 1) ? 0 : loops.size() - 1;
}

TEST(FakeLoops, CountEachChoiceAndTurnBusyRatioIntoBusyTime) {
  testing::FakeLoops loops(2);
  Scripted chooser(emptier_end);
  loops[0].channels = 3;
  for (int count = 0; count < 5; ++count) loops.add_channel(chooser);
  EXPECT_EQ(loops.channels(0), 4U);
  EXPECT_EQ(loops.channels(1), 4U);

  loops[1].busy_ratio = 0.25;
  loops.advance(2s);
  EXPECT_EQ(loops.now(), TimePoint(2s));
  EXPECT_EQ(loops.busy_time(1), 500ms);
}

TEST(ChooserChecks, PassASoundChooser) { EXPECT_THAT(failures_of(emptier_end), IsEmpty()); }

TEST(ChooserChecks, CatchAnIndexOutOfRange) {
  EXPECT_THAT(failures_of([](const Loops& loops, const Hint& hint) { return hint.peer != nullptr ? loops.size() : 0; }),
              ElementsAre("every_hint_gives_an_index_in_range"));
  EXPECT_THAT(
      failures_of([](const Loops& loops, const Hint&) { return loops.pending_tasks(0) > 1000 ? loops.size() : 0; }),
      ElementsAre("every_load_gives_an_index_in_range"));
}

TEST(ChooserChecks, CatchALockAroundTheFigures) {
  std::mutex mutex;
  EXPECT_THAT(failures_of([&](const Loops& loops, const Hint& hint) {
                const std::scoped_lock lock(mutex);
                return emptier_end(loops, hint);
              }),
              ElementsAre("a_stalled_caller_does_not_block_the_others"));
}

TEST(ChooserChecks, CatchASleepAndAChooserThatRefusesEverySize) {
  const auto check =
      std::ranges::find(contract::chooser_checks(), "choosing_does_not_sleep", &contract::ChooserCheck::name);
  const Choose sleepy = [](const Loops&, const Hint&) {
    std::this_thread::sleep_for(1ms);
    return std::size_t{0};
  };
  EXPECT_THAT(check->run([&](std::size_t) { return std::make_shared<Scripted>(sleepy); }).reason,
              ::testing::HasSubstr("return at once"));
  EXPECT_THAT(check->run([](std::size_t) -> std::shared_ptr<Chooser> { throw std::runtime_error("never"); }).reason,
              ::testing::HasSubstr("never"));
}

}  // namespace
}  // namespace loopyard::choosers_test
