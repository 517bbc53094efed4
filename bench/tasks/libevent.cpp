// libevent: event_base_once for tasks, and timers in the caller's own memory.

#include <memory>
#include <utility>

#include <event2/event.h>
#include <event2/event_struct.h>
#include <event2/thread.h>

#include "tasks/cases.hpp"

namespace bench {
namespace {

class Libevent {
 public:
  using Timer = event;

  explicit Libevent(const TaskArguments&) {
    if (evthread_use_pthreads() == 0) base_.reset(event_base_new());
    if (!base_) throw std::runtime_error("libevent could not start");
    thread_ = std::jthread([this] { event_base_loop(base_.get(), EVLOOP_NO_EXIT_ON_EMPTY); });
  }

  ~Libevent() { event_base_loopexit(base_.get(), nullptr); }

  template <typename Task>
  void execute(Task task) {
    const auto run = [](evutil_socket_t, short, void* owned) { (*std::unique_ptr<Task>(static_cast<Task*>(owned)))(); };
    event_base_once(base_.get(), -1, EV_TIMEOUT, run, new Task(std::move(task)), nullptr);
  }

  template <typename Task>
  void schedule(Timer& timer, Task& task, Delay delay) {
    const auto run = [](evutil_socket_t, short, void* lent) { (*static_cast<Task*>(lent))(); };
    const timeval timeout{delay.count() / 1000, delay.count() % 1000 * 1000};
    event_assign(&timer, base_.get(), -1, 0, run, &task);
    event_add(&timer, &timeout);
  }

  static void cancel(Timer& timer) { event_del(&timer); }

 private:
  std::unique_ptr<event_base, decltype(&event_base_free)> base_{nullptr, event_base_free};
  std::jthread thread_;
};

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return bench::tasks_main<bench::Libevent>(argc, argv); }
