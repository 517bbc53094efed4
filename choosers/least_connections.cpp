#include <atomic>
#include <cstddef>
#include <limits>

#include <loopyard/plugin.hpp>

namespace loopyard::choosers {
namespace {

/// The loop with the fewest channels. Loops that tie take turns, so work that opens no channel is spread too.
class LeastConnections final : public Chooser {
 public:
  std::size_t choose(const Loops& loops, const Hint& /*hint*/) noexcept override {
    std::size_t start = start_.load(std::memory_order_relaxed);
    const std::size_t best = emptiest_from(loops, start);
    // A caller that lost the race looks once more, from where the winner stopped, so that they part on a tie.
    if (start_.compare_exchange_strong(start, best + 1, std::memory_order_relaxed)) return best;
    const std::size_t second = emptiest_from(loops, start);
    start_.store(second + 1, std::memory_order_relaxed);
    return second;
  }

 private:
  static std::size_t emptiest_from(const Loops& loops, std::size_t start) noexcept {
    std::size_t best = 0;
    std::size_t fewest = std::numeric_limits<std::size_t>::max();
    for (std::size_t place = start; place < start + loops.size() && fewest > 0; ++place) {
      const std::size_t loop = place < loops.size() ? place : place - loops.size();
      if (const std::size_t channels = loops.channels(loop); channels < fewest) {
        best = loop;
        fewest = channels;
      }
    }
    return best;
  }

  std::atomic<std::size_t> start_{0};  // one past the last choice
};

}  // namespace
}  // namespace loopyard::choosers

LOOPYARD_CHOOSER_PLUGIN("least_connections", loopyard::choosers::LeastConnections)
