#include "support.hpp"

namespace loopyard::executor_tests {
namespace {

using LoopLocals = ExecutorTest;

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

}  // namespace
}  // namespace loopyard::executor_tests
