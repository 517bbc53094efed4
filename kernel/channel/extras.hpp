#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include <loopyard/bootstrap.hpp>

#include "loop/loop.hpp"

namespace loopyard::detail {

class ChannelCore;
class Journey;
class Opener;

/// The home of a channel's futures: whichever loop the channel is on. It is apart from the channel, which holds
/// promises of its own and would otherwise keep itself alive.
class ChannelHome final : public Home {
 public:
  void follow(Loop* loop) noexcept {
    Ref<Loop> next(loop);
    const std::lock_guard lock(lock_);
    std::swap(loop_, next);
  }

  [[nodiscard]] bool is_current() const noexcept override {
    const std::lock_guard lock(lock_);
    return !loop_ || loop_->in_event_loop();
  }
  bool post(Task& task) noexcept override {
    const Ref<Loop> target = loop();
    return target && target->post(task);
  }
  bool wait(FutureCore& future, Duration timeout) override {
    const Ref<Loop> target = loop();
    return target ? target->wait(future, timeout) : future.park(timeout);
  }
  [[nodiscard]] Log& log() const noexcept override {
    const Ref<Loop> target = loop();
    return target ? target->log() : standard_log();
  }

 private:
  [[nodiscard]] Ref<Loop> loop() const noexcept {
    const std::lock_guard lock(lock_);
    return loop_;
  }

  mutable SpinLock lock_;
  Ref<Loop> loop_;
};

class ChannelExecutor final : public Executor {
 public:
  explicit ChannelExecutor(ChannelCore& channel) noexcept : channel_(channel) {}
  void execute(Task task) override;
  [[nodiscard]] const RefCounted* lifetime() const noexcept override;

 private:
  ChannelCore& channel_;
};

/// A timer that goes where its channel goes. Its future is its key in `Extras::timers`.
class ChannelTimer final : public Timer {
 public:
  ChannelTimer(ChannelCore& channel, Task task, Promise<void> done) noexcept
      : channel_(channel), task_(std::move(task)), done_(std::move(done)) {}

  [[nodiscard]] Future<void> future() const noexcept { return done_.future(); }
  void expire() noexcept override;

 private:
  ChannelCore& channel_;
  Task task_;
  Promise<void> done_;
};

/// What one handler is keeping back.
struct Hold {
  const HandlerNode* handler;
  bool reading = false;
  bool reads_while_paused = false;
  std::size_t output = 0;
  std::size_t replies = 0;
  std::size_t input = 0;
};

/// What most channels never need, and so an idle one does not carry.
struct Extras {
  explicit Extras(ChannelCore& channel) noexcept : executor(channel) {}

  ChannelExecutor executor;
  const Ref<ChannelHome> home = make_ref<ChannelHome>();

  // Under the channel's lock.
  std::vector<Task> parked;
  std::uint64_t parked_weight = 0;
  bool resets_if_dropped = false;  // a write or an abort is among them
  std::optional<Promise<void>> closed;
  bool close_asked = false;
  std::error_code close_reason;

  std::mutex attributes_mutex;
  Attributes attributes;

  // The loop's own.
  std::map<std::string, HandlerNode*, std::less<>> handler_names;
  std::map<const FutureCore*, ChannelTimer> timers;
  std::vector<std::byte> held_input;  // what the transport had already taken when reading paused
  Errno input_error = 0;
  std::error_code unreported_error;
  Ref<ChannelCore> partner;
  std::shared_ptr<Journey> journey;
  std::shared_ptr<Opener> opener;

  // What handlers have asked for, and the sums of their holds.
  std::vector<Ref<HandlerNode>> awaiting_flush;
  std::vector<Hold> holds;
  std::atomic<std::size_t> held_output{0};
  std::atomic<std::size_t> held_replies{0};
  std::size_t handlers_input = 0;
  std::size_t leftovers = 0;  // what its loop counts as in transit
  bool reads_while_paused = false;
};

}  // namespace loopyard::detail
