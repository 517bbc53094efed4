#pragma once

#include <chrono>
#include <stdexcept>
#include <vector>

#include <loopyard/loopyard.hpp>

namespace common {

/// Keeps a loop inside one task, from construction until it is released or destroyed.
class Hold {
 public:
  explicit Hold(loopyard::EventLoop& loop) {
    const loopyard::Promise<void> entered;
    loop.execute([entered, released = release_.future()] {
      entered.set_success();
      released.wait();
    });
    if (!entered.future().wait_for(std::chrono::seconds(30))) throw std::logic_error("the loop never took its task");
  }

  void release() const { release_.try_success(); }

 private:
  loopyard::Promise<void> release_;
};

[[nodiscard]] inline std::vector<Hold> hold_every_loop(loopyard::EventLoopGroup& group) {
  std::vector<Hold> holds;
  for (loopyard::EventLoop& loop : group) holds.emplace_back(loop);
  return holds;
}

}  // namespace common
