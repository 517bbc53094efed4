#include <memory>
#include <utility>

#include <loopyard/event_loop.hpp>
#include <loopyard/offload.hpp>

namespace loopyard {

namespace {

/// The `ExecutorHome` whose task is running on this thread.
constinit thread_local const detail::Home* current_executor_home = nullptr;

/// Any executor as the home of futures. It knows that it is on the executor's thread only inside its own tasks.
class ExecutorHome final : public detail::Home {
 public:
  ExecutorHome(Executor& executor, detail::Ref<Home> worker) noexcept : kept_(executor), worker_(std::move(worker)) {}

  [[nodiscard]] bool is_current() const noexcept override { return current_executor_home == this; }

  bool post(Task& task) noexcept override {
    // `execute` consumes its task even when it throws, and a refusal must leave this one with the caller.
    const auto shared = std::make_shared<Task>(std::move(task));
    try {
      kept_.executor->execute([self = detail::Ref<Home>(this), shared]() noexcept {
        const Home* const outer = std::exchange(current_executor_home, self.get());
        std::exchange(*shared, Task())();
        current_executor_home = outer;
      });
      return true;
    } catch (...) {
      task = std::move(*shared);
      return !task;
    }
  }

  bool wait(detail::FutureCore& future, Duration timeout) override {
    if (is_current() || EventLoop::current() != nullptr) {
      throw BlockingOperation("waiting here may block the thread that must bring the result: use then or co_await");
    }
    return worker_->wait(future, timeout);
  }

  [[nodiscard]] Log& log() const noexcept override { return worker_->log(); }

 private:
  detail::KeptExecutor kept_;
  detail::Ref<Home> worker_;
};

}  // namespace

void detail::complete_on(Home& home, Task completion) noexcept {
  if (!home.post(completion)) completion();
}

Offloader::Offloader(EventExecutor& workers) noexcept {
  EventLoop& worker = workers.next();
  worker_ = &worker;
  worker_home_ = detail::Ref(&worker.home());
}

Offloader::Offloader(EventExecutor& workers, Executor& replies) : Offloader(workers) {
  // A loop's own home is cheaper, and no full queue refuses it.
  if (auto* const loops = dynamic_cast<EventExecutor*>(&replies)) {
    replies_ = detail::Ref(&loops->next().home());
  } else {
    replies_ = detail::make_ref<ExecutorHome>(replies, worker_home_);
  }
}

detail::Home& Offloader::reply_home() const noexcept {
  if (replies_) return *replies_;
  EventLoop* const caller = EventLoop::current();
  return caller != nullptr ? caller->home() : *worker_home_;
}

}  // namespace loopyard
