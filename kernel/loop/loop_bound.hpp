#pragma once

#include <atomic>
#include <memory>

#include "loop/loop.hpp"

namespace loopyard::detail {

/// Something that lives on one loop, and has handles on any thread.
template <class Self>
class LoopBound : public std::enable_shared_from_this<Self> {
 public:
  /// Calls `action(self)` on the loop, after the actions before it; or never, if the loop has ended. [any thread]
  template <class Action>
  void on_loop(Action action) {
    if (loop_->in_event_loop() && posted_.load() == 0) return action(static_cast<Self&>(*this));
    ++posted_;
    loop_->post([self = this->shared_from_this(), action] {
      --self->posted_;
      action(*self);
    });
  }

 private:
  friend Self;

  explicit LoopBound(Loop& loop) noexcept : loop_(&loop) {}

  const Ref<Loop> loop_;
  std::atomic<int> posted_{0};
};

}  // namespace loopyard::detail
