#include <cmath>
#include <cstddef>
#include <cstdint>

#include <loopyard/plugin.hpp>
#include <loopyard/plugin_options.hpp>

#include "counter.hpp"
#include "random.hpp"

namespace loopyard::choosers {
namespace {

/// The less busy of two loops picked at random. It reads two loops however many there are, and callers that all see
/// the same figures do not all rush to the same loop. The picks follow from `seed`, so a simulation repeats.
class LeastBusy final : public Chooser {
 public:
  explicit LeastBusy(const ChooserSetup& setup) {
    const PluginOptions options(setup.options, {"seed", "tolerance"});
    seed_ = options.integer<std::uint64_t>("seed", 0);
    tolerance_ = options.number("tolerance", 0.1, 0.0, 1.0);
  }

  std::size_t choose(const Loops& loops, const Hint& /*hint*/) noexcept override {
    const std::size_t size = loops.size();
    if (size == 1) return 0;
    const std::uint64_t bits = random_at(seed_, draws_.next());
    const std::size_t first = below(size, bits >> 32);
    const std::size_t other = below(size - 1, bits & 0xffffffff);
    const std::size_t second = other < first ? other : other + 1;

    const double lead = loops.busy_ratio(first) - loops.busy_ratio(second);
    if (std::abs(lead) > tolerance_) return lead > 0 ? second : first;
    // Busy ratios trail a burst of new work, which these counts show at once.
    return backlog(loops, second) < backlog(loops, first) ? second : first;
  }

 private:
  static std::size_t below(std::size_t bound, std::uint64_t random_32_bits) noexcept {
    return (random_32_bits * bound) >> 32;
  }

  static std::size_t backlog(const Loops& loops, std::size_t loop) noexcept {
    return loops.channels(loop) + loops.pending_tasks(loop);
  }

  std::uint64_t seed_;
  double tolerance_;  // ratios this close count as equal
  Counter draws_;
};

}  // namespace
}  // namespace loopyard::choosers

LOOPYARD_CHOOSER_PLUGIN("least_busy", loopyard::choosers::LeastBusy)
