// Boost.Asio: an io_context that is told it has one thread, used through its concrete executor.

#include <memory>
#include <mutex>
#include <optional>
#include <utility>  // Boost 1.74's awaitable.hpp forgets it.

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/use_future.hpp>
#include <boost/asio/write.hpp>

#include "tasks/cases.hpp"

namespace bench {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;

class Asio {
  using Executor = asio::io_context::executor_type;
  using Socket = asio::basic_stream_socket<tcp, Executor>;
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
    timer->async_wait([task](error_code cancelled) {
      if (!cancelled) task();
    });
  }

  static void cancel(Timer& timer) { timer->cancel(); }

  template <typename Task>
  void await_steps(std::size_t count, Task task) {
    asio::co_spawn(context_.get_executor(), steps(count, task), asio::detached);
  }

  template <typename Listener>
  void call(const Address& server, Text request, Listener listener) {
    struct Call {
      Socket socket;
      std::array<char, 2048> reply;
    };
    const std::shared_ptr<Call> call(new Call{Socket(context_.get_executor()), {}});
    call->socket.async_connect(endpoint_of(server), [=](error_code) {
      call->socket.set_option(tcp::no_delay(true));
      asio::async_write(call->socket, asio::buffer(request), [call](error_code, std::size_t) {});
      call->socket.async_read_some(asio::buffer(call->reply), [=](error_code, std::size_t size) {
        reset_at_close(call->socket.native_handle());
        call->socket.close();
        listener(Text(call->reply.data(), size));
      });
    });
  }

  void connect(const Address& server) {
    socket_.emplace(context_.get_executor()).connect(endpoint_of(server));
    socket_->set_option(tcp::no_delay(true));
  }

  /// A socket is for one thread, so this is the usual way round: a locked buffer, which the loop swaps and sends.
  void write(Text text) {
    const std::lock_guard lock(mutex_);
    gathered_ += text;
    if (!std::exchange(is_sending_, true)) asio::post(context_, [this] { send_gathered(); });
  }

 private:
  static tcp::endpoint endpoint_of(const Address& server) { return {asio::ip::address_v4::loopback(), server.port()}; }

  void send_gathered() {
    {
      const std::lock_guard lock(mutex_);
      is_sending_ = !gathered_.empty();
      if (!is_sending_) return;
      sending_.swap(gathered_);
      gathered_.clear();
    }
    const auto without_size_cap = [](error_code error, std::size_t) { return error ? 0 : SIZE_MAX; };
    asio::async_write(*socket_, asio::buffer(sending_), without_size_cap,
                      [this](error_code, std::size_t) { send_gathered(); });
  }

  template <typename Task>
  asio::awaitable<void, Executor> steps(std::size_t count, Task task) {
    for (std::size_t i = 0; i < count; ++i) {
      co_await asio::post(context_, asio::use_awaitable_t<Executor>());
      task();
    }
  }

  asio::io_context context_{1};
  asio::executor_work_guard<Executor> work_{context_.get_executor()};
  std::optional<Socket> socket_;
  std::mutex mutex_;
  std::string gathered_;
  std::string sending_;
  bool is_sending_ = false;
  std::jthread thread_{[this] { context_.run(); }};
};

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return bench::tasks_main<bench::Asio>(argc, argv); }
