#include <bit>
#include <cstddef>
#include <stdexcept>
#include <string>

#include <loopyard/plugin.hpp>

#include "counter.hpp"

namespace loopyard::choosers {
namespace {

/// Each loop in turn, with a mask in place of a division.
class PowerOfTwo final : public Chooser {
 public:
  explicit PowerOfTwo(const ChooserSetup& setup) {
    if (setup.options != "{}") throw std::invalid_argument("it takes no options");
    if (!std::has_single_bit(setup.loop_count)) {
      throw std::invalid_argument("a group of " + std::to_string(setup.loop_count) +
                                  " loops is not a power of two; choose round_robin, or set threads to " +
                                  std::to_string(std::bit_floor(setup.loop_count)) + " or " +
                                  std::to_string(std::bit_ceil(setup.loop_count)));
    }
  }

  std::size_t choose(const Loops& loops, const Hint& /*hint*/) noexcept override {
    return turn_.next() & (loops.size() - 1);
  }

 private:
  Counter turn_;
};

}  // namespace
}  // namespace loopyard::choosers

LOOPYARD_CHOOSER_PLUGIN("power_of_two", loopyard::choosers::PowerOfTwo)
