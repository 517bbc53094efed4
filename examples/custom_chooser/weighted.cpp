// A chooser for processors with fast and slow cores. Pin the first `fast_loops` loops to the fast ones, and each of
// them gets `weight` times as many connections as each of the rest.

#include <atomic>
#include <cstddef>
#include <vector>

#include <loopyard/plugin.hpp>
#include <loopyard/plugin_options.hpp>

class Weighted final : public loopyard::Chooser {
 public:
  /// Whatever this throws becomes the engine's error message, as `PluginOptions` does for a wrong key or value.
  explicit Weighted(const loopyard::ChooserSetup& setup) {
    const loopyard::PluginOptions options(setup.options, {"fast_loops", "weight"});
    const auto fast_loops = options.integer<std::size_t>("fast_loops", 1, 1, setup.loop_count);
    const int weight = options.integer("weight", 2, 1, 100);

    // Every loop has one turn, and then the fast ones have the rest of theirs.
    for (int round = 0; round < weight; ++round) {
      for (std::size_t loop = 0; loop < (round == 0 ? setup.loop_count : fast_loops); ++loop) turns_.push_back(loop);
    }
  }

  /// Many threads call this at once, so all that it changes is one atomic.
  std::size_t choose(const loopyard::Loops& /*loops*/, const loopyard::Hint& /*hint*/) noexcept override {
    return turns_[next_.fetch_add(1, std::memory_order_relaxed) % turns_.size()];
  }

 private:
  std::vector<std::size_t> turns_;
  std::atomic<std::size_t> next_{0};
};

LOOPYARD_CHOOSER_PLUGIN("weighted", Weighted)
