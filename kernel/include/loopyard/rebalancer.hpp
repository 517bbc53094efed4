#pragma once

#include <chrono>
#include <cstdint>
#include <memory>

#include <loopyard/event_loop_group.hpp>

namespace loopyard {

struct RebalancerOptions {
  /// How often loads are compared.
  Duration window = std::chrono::milliseconds(100);

  /// A loop is overloaded in a window if it was busier than this, and than the idlest loop by at least `gap`.
  double busy = 0.75;
  double gap = 0.3;

  /// Overloaded windows in a row before anything moves.
  int patience = 3;
};

/// While it lives, moves channels marked `movable` from a loop that stays overloaded to the idlest loop of its group.
/// It moves only what narrows the gap, so a single heavy channel is never passed to and fro.
class Rebalancer {
 public:
  /// Throws `std::invalid_argument`, naming the value, for options out of range.
  explicit Rebalancer(EventLoopGroup& group, const RebalancerOptions& options = {});
  Rebalancer(const Rebalancer&) = delete;
  Rebalancer& operator=(const Rebalancer&) = delete;
  ~Rebalancer();

  /// Channels moved so far. [any thread]
  [[nodiscard]] std::uint64_t moves() const noexcept;

 private:
  class State;
  std::shared_ptr<State> state_;
  Future<void> timer_;
};

}  // namespace loopyard
