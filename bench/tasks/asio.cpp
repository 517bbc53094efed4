// Boost.Asio: an io_context that is told it has one thread, used through its concrete executor.

#include <optional>
#include <utility>  // Boost 1.74's awaitable.hpp forgets it.

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/use_future.hpp>

#include "tasks/cases.hpp"

namespace bench {
namespace {

namespace asio = boost::asio;

class Asio {
  using Executor = asio::io_context::executor_type;
  using Clock = std::chrono::steady_clock;

 public:
  using Timer = std::optional<asio::basic_waitable_timer<Clock, asio::wait_traits<Clock>, Executor>>;

  explicit Asio(const TaskArguments&) {}
  ~Asio() { context_.stop(); }

  template <typename Task>
  void execute(Task task) {
    asio::post(context_, std::move(task));
  }

  template <typename Task>
  auto submit(Task task) {
    return asio::post(context_, asio::use_future(std::move(task)));
  }

  template <typename Task>
  void schedule(Timer& timer, Task& task, Delay delay) {
    if (!timer) timer.emplace(context_.get_executor());
    timer->expires_after(delay);
    timer->async_wait([task](boost::system::error_code cancelled) {
      if (!cancelled) task();
    });
  }

  static void cancel(Timer& timer) { timer->cancel(); }

  template <typename Task>
  void await_steps(std::size_t count, Task task) {
    asio::co_spawn(context_.get_executor(), steps(count, task), asio::detached);
  }

 private:
  template <typename Task>
  asio::awaitable<void, Executor> steps(std::size_t count, Task task) {
    for (std::size_t i = 0; i < count; ++i) {
      co_await asio::post(context_, asio::use_awaitable_t<Executor>());
      task();
    }
  }

  asio::io_context context_{1};
  asio::executor_work_guard<Executor> work_{context_.get_executor()};
  std::jthread thread_{[this] { context_.run(); }};
};

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return bench::tasks_main<bench::Asio>(argc, argv); }
