#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "sandbox.hpp"
#include "traffic.hpp"

/// A sanitizer has an allocator of its own, and defines this.
extern "C" [[gnu::weak]] std::size_t
__sanitizer_get_current_allocated_bytes();  // NOLINT(readability-identifier-naming)

namespace hand_over_tests {
namespace {

#ifdef __GLIBC__
struct Footprint {
  static bool is_sanitized() { return __sanitizer_get_current_allocated_bytes != nullptr; }

  static std::size_t heap_in_use() {
    if (is_sanitized()) return __sanitizer_get_current_allocated_bytes();
    const struct mallinfo2 heap = ::mallinfo2();
    return heap.uordblks + heap.hblkhd;
  }

  std::size_t heap = heap_in_use();
  std::ptrdiff_t descriptors = std::ranges::distance(std::filesystem::directory_iterator("/proc/self/fd"));
  std::ptrdiff_t mappings = std::ranges::count(sandbox::read_file("/proc/self/maps"), '\n');
};

struct Endurance : ChannelTest {};
LOOPYARD_ON_TRANSPORTS(Endurance, default_transport);

TEST_P(Endurance, AThousandSwapsAndReloadsUnderLoadLeaveNothingBehind) {
  const sandbox::Folder folder;
  engine_options().plugin_paths.push_back(folder.path());
  const std::string plugin = sandbox::bundled_plugin("transport-poll.so");
  const Traffic traffic(*this, 2, 500);
  const std::vector<std::string> targets = usable_system_transports();

  // Each round ends by replacing a running plugin with a changed file.
  const auto footprint_after = [&](std::size_t total) {
    while (swaps() < total) {
      for (const std::string& target : targets) swap_transport(target);
      folder.write("transport-poll.so", plugin + std::to_string(swaps()));
      log().clear();
      swap_transport("poll");
      EXPECT_EQ(log().count("loaded " + folder.path().string()), 1U);
    }
    EXPECT_TRUE(traffic.flows());
    return Footprint();
  };
  const Footprint warm = footprint_after(50);
  const Footprint last = footprint_after(swaps() + 1000);

  EXPECT_EQ(last.descriptors, warm.descriptors);
  EXPECT_EQ(sandbox::mapped("transport-").size(), 1U);
  EXPECT_LT(last.mappings, warm.mappings + 50) << "pools and allocators vary, but not by one a reload";
  // A sanitizer counts exactly. The C library also counts what its threads' caches hold, and those fill slowly.
  EXPECT_LT(last.heap, warm.heap + (Footprint::is_sanitized() ? 8'000 : 100'000));
  EXPECT_TRUE(traffic.ends_intact());
}
#endif

}  // namespace
}  // namespace hand_over_tests
