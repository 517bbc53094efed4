#pragma once

#include <atomic>
#include <coroutine>
#include <exception>

#include <loopyard/event_loop.hpp>
#include <loopyard/future.hpp>

namespace loopyard::detail {

class CallStack;

/// Where a coroutine is spawned. `spawn` can take no default after its arguments, so this one notes the site.
struct Spawner {
  Spawner(EventExecutor& target, Site called_at = Site::here()) noexcept : executor(target), site(called_at) {}

  EventExecutor& executor;
  Site site;
};

/// One coroutine call, as its stack sees it.
struct CallFrame {
  std::coroutine_handle<> handle;
  CallStack* stack = nullptr;
  CallFrame* caller = nullptr;
  std::exception_ptr exception;
};

/// A spawned coroutine and the calls that it has nested, all on one loop. [loop thread, unless it says otherwise]
///
/// Frames never resume or destroy each other. Each suspends and leaves that to a loop here, so the thread's stack stays
/// flat however deep the calls go. Symmetric transfer does that only when the compiler makes it a tail call.
class CallStack : private Resident {
 public:
  CallStack(const CallStack&) = delete;
  CallStack& operator=(const CallStack&) = delete;

  /// Queues the first call. Throws `RejectedExecution`. [any thread]
  void launch();

  // The innermost frame calls one of these as it suspends.

  /// Takes `frame`, and runs it next.
  void call(CallFrame& frame) noexcept {
    frame.stack = this;
    frame.caller = innermost_;
    innermost_ = &frame;
    switched_ = true;
  }

  /// Runs the caller next, which takes the finished frame.
  void leave() noexcept {
    innermost_ = innermost_->caller;
    switched_ = true;
  }

  void wait_for(FutureCore& awaited);
  void sleep(Duration delay);

  /// Ends the wait of an `OwnAwaiter`: at once, unless that would nest too deeply.
  void resume() noexcept;

 protected:
  /// `future` is the same object as this, and its count keeps both alive.
  CallStack(FutureCore& future, EventLoop& loop, Site site) noexcept : future_(future), loop_(loop), site_(site) {}
  ~CallStack() = default;

  /// The future was cancelled. [any thread]
  void interrupt() noexcept;

  /// Calls the closure, and gives the frame that it made.
  virtual CallFrame& begin() = 0;

  /// Destroys `outermost`, which has finished, and the closure. Then completes the future.
  virtual void finish(CallFrame& outermost) noexcept = 0;

  virtual void drop_closure() noexcept = 0;

  /// Destroys the closure and fails the future, or cancels it for `Cancelled`.
  void fail(const Failure& failure) noexcept;

 private:
  class Launch;
  class Waker;

  void start() noexcept;
  [[nodiscard]] bool is_cancelled() const noexcept { return future_.status() != FutureCore::Status::pending; }
  void post_wake() noexcept;

  /// Runs the frames until they wait or end. The caller holds a count.
  void wake() noexcept;
  void run() noexcept;
  void evict() noexcept override;

  FutureCore& future_;
  EventLoop& loop_;
  const Site site_;
  CallFrame* outermost_ = nullptr;
  CallFrame* innermost_ = nullptr;
  Future<void> timer_;  // while it sleeps
  bool running_ = false;
  bool woken_ = false;
  bool switched_ = false;  // the last frame to suspend did so for a call or a return
  std::atomic<bool> started_{false};
};

/// Resumes a coroutine of some other library on the caller's loop. With no such loop, or once it has ended, that
/// happens wherever `awaited` runs its listeners.
void resume_when_done(FutureCore& awaited, std::coroutine_handle<> coroutine);

}  // namespace loopyard::detail
