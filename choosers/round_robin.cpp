#include <cstddef>

#include <loopyard/plugin.hpp>

#include "counter.hpp"

namespace loopyard::choosers {
namespace {

/// Each loop in turn.
class RoundRobin final : public Chooser {
 public:
  std::size_t choose(const Loops& loops, const Hint& /*hint*/) noexcept override { return turn_.next() % loops.size(); }

 private:
  Counter turn_;
};

}  // namespace
}  // namespace loopyard::choosers

LOOPYARD_CHOOSER_PLUGIN("round_robin", loopyard::choosers::RoundRobin)
