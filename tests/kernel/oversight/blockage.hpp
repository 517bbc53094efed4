#pragma once

#include <latch>
#include <memory>
#include <utility>

#include <loopyard/event_loop.hpp>

namespace channel_tests {

/// Keeps a loop inside one task, from construction until `release` or destruction.
class Blockage {
 public:
  explicit Blockage(loopyard::EventLoop& loop) {
    loop.execute([latches = latches_] {
      latches->entered.count_down();
      latches->released.wait();
    });
    latches_->entered.wait();
  }
  Blockage(const Blockage&) = delete;
  Blockage& operator=(const Blockage&) = delete;
  ~Blockage() { release(); }

  void release() noexcept {
    if (const auto latches = std::exchange(latches_, nullptr)) latches->released.count_down();
  }

 private:
  struct Latches {
    std::latch entered{1};
    std::latch released{1};
  };

  std::shared_ptr<Latches> latches_ = std::make_shared<Latches>();
};

}  // namespace channel_tests
