#include <utility>

#include <loopyard/detail/call_stack.hpp>

namespace loopyard::detail {

namespace {

/// A coroutine that completes a promise resumes its waiter at once, but only this deep.
constexpr int max_nested_runs = 8;
[[gnu::tls_model("initial-exec")]] constinit thread_local int nested_runs = 0;

class ForeignWaker final : public Listener {
 public:
  ForeignWaker(Home* home, std::coroutine_handle<> coroutine) noexcept : home_(home), coroutine_(coroutine) {}

  void notify(FutureCore& /*future*/) override {
    Task resume = coroutine_;
    if (!home_ || !home_->post(resume)) resume();
  }

 private:
  Ref<Home> home_;
  std::coroutine_handle<> coroutine_;
};

}  // namespace

/// The first task. Dropping it unrun cancels the future.
class CallStack::Launch {
 public:
  explicit Launch(CallStack& stack) noexcept : stack_(stack), alive_(&stack.future_) {}
  Launch(Launch&&) noexcept = default;
  ~Launch() {
    if (alive_) stack_.fail(Cancelled());
  }

  void operator()() {
    const Ref<FutureCore> alive = std::move(alive_);
    stack_.start();
  }

 private:
  CallStack& stack_;
  Ref<FutureCore> alive_;
};

/// Keeps the stack but not its frames, so it may run long after they were unwound, and after the loop has gone.
class CallStack::Waker final : public Listener {
 public:
  explicit Waker(CallStack& stack) noexcept : stack_(stack), alive_(&stack.future_) {}

  void notify(FutureCore& /*future*/) override {
    if (alive_->home()->is_current() && nested_runs < max_nested_runs) return stack_.wake();
    stack_.post_wake();
  }

 private:
  CallStack& stack_;
  Ref<FutureCore> alive_;
};

void CallStack::launch() { loop_.execute(Launch(*this)); }

void CallStack::wait_for(FutureCore& awaited) { awaited.add_listener(new Waker(*this)); }

void CallStack::sleep(Duration delay) {
  if (delay <= Duration::zero() && !loop_.is_shutting_down()) return post_wake();
  try {
    timer_ = loop_.schedule([] {}, delay);
  } catch (const RejectedExecution&) {
    // Throwing into the coroutine would make one that retries after a sleep spin for ever. Eviction is on its way.
    return;
  }
  wait_for(timer_.state());
}

void CallStack::resume() noexcept { Waker(*this).notify(future_); }

void CallStack::interrupt() noexcept {
  if (started_.load()) resume();  // else `start` sees the cancellation
}

void CallStack::fail(const Failure& failure) noexcept {
  drop_closure();
  if (failure.as<Cancelled>() == nullptr || !future_.cancel()) future_.try_fail(failure);
}

void CallStack::start() noexcept {
  const Running running(site_);
  started_.store(true);
  if (is_cancelled()) return drop_closure();
  Failure thrown;
  try {
    outermost_ = &begin();
  } catch (...) {
    thrown = Failure::current();
  }
  if (thrown) return fail(thrown);
  future_.add_ref();  // until `run` or `evict` ends the stack
  loop_.residents().add(*this);
  outermost_->stack = this;
  innermost_ = outermost_;
  wake();
}

void CallStack::post_wake() noexcept {
  // A loop that refuses has evicted this stack, or is about to.
  Task task = [this, alive = Ref(&future_)] { wake(); };
  future_.home()->post(task);
}

void CallStack::wake() noexcept {
  if (outermost_ == nullptr) return;
  woken_ = true;
  if (running_) return;

  const Running running(site_);
  running_ = true;
  ++nested_runs;
  while (outermost_ != nullptr && std::exchange(woken_, false)) run();
  --nested_runs;
  running_ = false;
}

void CallStack::run() noexcept {
  // Only shutdown cancels the timer of a sleep.
  if (is_cancelled() || (timer_.is_valid() && !timer_.is_success())) {
    Residents::remove(*this);
    return evict();
  }
  timer_ = {};
  do {
    innermost_->handle.resume();
  } while (std::exchange(switched_, false) && innermost_ != nullptr);
  if (innermost_ != nullptr) return;
  Residents::remove(*this);
  finish(*std::exchange(outermost_, nullptr));
  future_.drop_ref();
}

void CallStack::evict() noexcept {
  outermost_ = nullptr;
  if (timer_.is_valid()) std::exchange(timer_, {}).cancel();
  while (innermost_ != nullptr) std::exchange(innermost_, innermost_->caller)->handle.destroy();
  drop_closure();
  future_.cancel();
  future_.drop_ref();
}

void resume_when_done(FutureCore& awaited, std::coroutine_handle<> coroutine) {
  const Ref<FutureCore> alive(&awaited);  // the coroutine may resume, and drop it, before this returns
  awaited.add_listener(new ForeignWaker(current_loop != nullptr ? &current_loop->home() : nullptr, coroutine));
}

}  // namespace loopyard::detail
