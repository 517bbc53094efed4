#pragma once

#include <memory>
#include <utility>

#include <loopyard/future.hpp>
#include <loopyard/transport_events.hpp>

namespace loopyard {

namespace detail {
class WatchedDescriptor;
}

/// A handle on a descriptor that a loop watches. Dropping it does not stop the watch. [any thread]
class Watch {
 public:
  explicit Watch(std::shared_ptr<detail::WatchedDescriptor> watched) noexcept : watched_(std::move(watched)) {}

  void set_interest(Readiness interest) const;

  /// Once the future is done the callback is gone, and the descriptor may be closed. Shutdown stops a watch too.
  Future<void> stop() const;

 private:
  std::shared_ptr<detail::WatchedDescriptor> watched_;
};

}  // namespace loopyard
