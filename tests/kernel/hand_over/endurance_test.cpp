#include <array>
#include <random>

#include "sandbox.hpp"
#include "traffic.hpp"

#ifdef __GLIBC__
#include "heap.hpp"
#endif

namespace hand_over_tests {
namespace {

struct Shuffle : ChannelTest {};
LOOPYARD_ON_EVERY_TRANSPORT(Shuffle);

TEST_P(Shuffle, AnyMixOfSwapsMovesAndPausesKeepsEveryByteAndSettlesEveryFuture) {
  if (network() != nullptr) network()->set_faults({.latency = 50us, .short_reads = 0.2, .short_writes = 0.2});
  const Traffic traffic(*this, 3, 70'000);
  const std::vector<Channel> channels = traffic.channels();
  const std::array loops{&group()[0], &group()[1], &add_group("other")[0]};
  std::mt19937 random(1 + static_cast<unsigned>(GTEST_FLAG_GET(random_seed)));
  std::vector<Future<void>> futures;
  keep_swapping(100us);

  const auto shuffle = [&](int steps, bool closing) {
    for (; steps > 0; --steps) {
      const Channel& channel = channels[random() % channels.size()];
      EventLoop& loop = *loops[random() % loops.size()];
      const auto action = random() % 10;
      if (action < 4) futures.push_back(channel.move_to(loop));
      if (action == 4) channel.pause_reading();
      if (action == 5) channel.resume_reading();
      if (action == 6) futures.push_back(channel.schedule([] {}, 100us));
      if (action == 7) futures.push_back(loop.group().rebuild_selectors());
      if (action == 8 && !futures.empty()) settled(futures.back());
      if (action == 9 && closing) futures.push_back(random() % 2 == 0 ? channel.close() : channel.abort());
    }
    for (const Channel& channel : channels) channel.resume_reading();
  };
  shuffle(300, false);
  for (const Future<void>& future : std::exchange(futures, {})) await(future);
  ASSERT_TRUE(traffic.ends_intact());

  shuffle(100, true);
  for (const Channel& channel : channels) futures.push_back(channel.close());
  for (const Future<void>& future : futures) EXPECT_FALSE(settled(future).failure().as<BrokenPromise>());
  for (const EventLoop* loop : loops) EXPECT_EQ(loop->stats().channels, 0U);
}

#ifdef __GLIBC__
struct Footprint {
  std::size_t heap = common::heap_in_use();
  std::ptrdiff_t descriptors = std::ranges::distance(std::filesystem::directory_iterator("/proc/self/fd"));
  std::ptrdiff_t mappings = std::ranges::count(sandbox::read_file("/proc/self/maps"), '\n');
};

struct Reload : ChannelTest {};
LOOPYARD_ON_SYSTEM_TRANSPORTS(Reload);

TEST_P(Reload, UnderLoadRunsTheNewFileAndLeavesNoCallIntoTheOld) {
  const sandbox::Folder folder;
  const std::string file = "transport-" + GetParam() + ".so";
  std::string plugin;
  for (const PluginInfo& found : Engine({.plugin_paths = engine_options().plugin_paths}).plugins()) {
    if (found.file.filename() == file) plugin = sandbox::read_file(found.file);
  }
  engine_options().plugin_paths.insert(engine_options().plugin_paths.begin(), folder.path());
  const Traffic traffic(*this, 4);
  for (int build = 0; build < 5; ++build) {
    const std::set<std::string> old_code = sandbox::mapped(file);
    folder.write(file, plugin + std::to_string(build));
    swap_transport(GetParam());
    const std::set<std::string> new_code = sandbox::mapped(file);
    EXPECT_EQ(new_code.size(), 1U);
    EXPECT_NE(new_code, old_code);
    ASSERT_TRUE(traffic.flows());
  }
  EXPECT_TRUE(traffic.ends_intact());
}

struct Endurance : ChannelTest {};
LOOPYARD_ON_TRANSPORTS(Endurance, default_transport);

TEST_P(Endurance, AThousandSwapsAndReloadsUnderLoadLeaveNothingBehind) {
  const sandbox::Folder folder;
  engine_options().plugin_paths.push_back(folder.path());
  const std::string plugin = sandbox::bundled_plugin("transport-poll.so");
  const Traffic traffic(*this, 2, 500);
  ASSERT_TRUE(traffic.ends_intact());  // a burst for each swap is as hard, and takes far less processor time
  const auto swap_under_load = [&](const std::string& target) {
    traffic.send_burst(20'000);
    swap_transport(target);
  };
  const std::vector<std::string> targets = usable_system_transports();

  // Each round ends by replacing a running plugin with a changed file.
  const auto footprint_after = [&](std::size_t total) {
    while (swaps() < total && !HasFailure()) {
      for (const std::string& target : targets) swap_under_load(target);
      folder.write("transport-poll.so", plugin + std::to_string(swaps()));
      log().clear();
      swap_under_load("poll");
      EXPECT_EQ(log().count("loaded " + folder.path().string()), 1U);
      EXPECT_TRUE(traffic.all_arrives());
    }
    let_loops_turn();
    return Footprint();
  };
  const Footprint warm = footprint_after(50);
  const Footprint last = footprint_after(swaps() + 1000);

  EXPECT_EQ(last.descriptors, warm.descriptors);
  EXPECT_EQ(sandbox::mapped("transport-").size(), 1U);
  EXPECT_THAT(sandbox::mapped("[io_uring]"), IsEmpty());
  if (common::is_sanitized()) {  // it keeps freed blocks mapped, and exit handlers for the emulated kqueue's statics
    EXPECT_LT(last.heap, warm.heap + 20'000);
  } else {  // the C library also counts what its threads' caches hold, and those fill slowly
    EXPECT_LT(last.heap, warm.heap + 100'000);
    EXPECT_LT(last.mappings, warm.mappings + 20);
  }
}
#endif

}  // namespace
}  // namespace hand_over_tests
