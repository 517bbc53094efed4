#include <utility>

#include <loopyard/event_loop.hpp>
#include <loopyard/offload.hpp>

namespace loopyard {

namespace {

/// A program's own executor as the home of futures. It cannot tell which thread it is on, so it always queues.
class ExecutorHome final : public detail::Home {
 public:
  ExecutorHome(Executor& executor, detail::Ref<Home> worker) noexcept : kept_(executor), worker_(std::move(worker)) {}

  [[nodiscard]] bool is_current() const noexcept override { return false; }

  bool post(Task& task) noexcept override {
    detail::execute_or_run(*kept_.executor, std::move(task));
    return true;
  }

  bool wait(detail::FutureCore& future, Duration timeout) override { return worker_->wait(future, timeout); }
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
  // The engine's own executors have a home that is counted and that no full queue refuses.
  if (auto* const loops = dynamic_cast<EventExecutor*>(&replies)) {
    replies_ = detail::Ref(&loops->next().home());
  } else if (auto* const home = dynamic_cast<detail::Home*>(&replies)) {
    replies_ = detail::Ref(home);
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
