// libuv has timers but no task queue, so this adds the usual one: a locked vector behind a uv_async_t.

#include <functional>
#include <mutex>
#include <utility>

#include <uv.h>

#include "tasks/cases.hpp"

namespace bench {
namespace {

class Libuv {
 public:
  using Timer = uv_timer_t;

  explicit Libuv(const TaskArguments&) {
    check_status(uv_loop_init(&loop_), "uv_loop_init");
    loop_.data = this;
    const auto on_wake = [](uv_async_t* wake) { static_cast<Libuv*>(wake->loop->data)->run_queued(); };
    check_status(uv_async_init(&loop_, &wake_, on_wake), "uv_async_init");
    thread_ = std::jthread([this] { uv_run(&loop_, UV_RUN_DEFAULT); });
  }

  ~Libuv() {
    execute([this] { uv_stop(&loop_); });
    thread_.join();
    if (has_timers_) return;  // They have gone already, and closing would visit them.
    uv_close(reinterpret_cast<uv_handle_t*>(&wake_), nullptr);
    uv_run(&loop_, UV_RUN_DEFAULT);
    uv_loop_close(&loop_);
  }

  template <typename Task>
  void execute(Task task) {
    {
      const std::lock_guard lock(mutex_);
      queued_.emplace_back(std::move(task));
    }
    uv_async_send(&wake_);
  }

  template <typename Task>
  void schedule(Timer& timer, Task& task, Delay delay) {
    if (timer.loop == nullptr) uv_timer_init(&loop_, &timer);
    has_timers_ = true;
    timer.data = &task;
    const auto on_fire = [](uv_timer_t* fired) { (*static_cast<Task*>(fired->data))(); };
    uv_timer_start(&timer, on_fire, static_cast<std::uint64_t>(delay.count()), 0);
  }

  static void cancel(Timer& timer) { uv_timer_stop(&timer); }

 private:
  /// Takes several batches a wake-up, but not so many that sockets would starve. The rest has sent its own wake-up.
  void run_queued() {
    for (int batches = 0; batches < 64; ++batches) {
      {
        const std::lock_guard lock(mutex_);
        running_.swap(queued_);
      }
      if (running_.empty()) return;
      for (const auto& task : running_) task();
      running_.clear();
    }
  }

  uv_loop_t loop_{};
  uv_async_t wake_{};
  bool has_timers_ = false;
  std::mutex mutex_;
  std::vector<std::function<void()>> queued_;
  std::vector<std::function<void()>> running_;
  std::jthread thread_;
};

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return bench::tasks_main<bench::Libuv>(argc, argv); }
