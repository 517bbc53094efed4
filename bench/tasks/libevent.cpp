// libevent: event_base_once for tasks, and timers in the caller's own memory.

#include <memory>
#include <utility>

#include <event2/buffer.h>
#include <event2/bufferevent.h>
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

  template <typename Listener>
  void call(const Address& server, Text request, Listener listener) {
    const auto on_read = [](bufferevent* stream, void* owned) {
      evbuffer* input = bufferevent_get_input(stream);
      const auto* reply = reinterpret_cast<const char*>(evbuffer_pullup(input, -1));
      (*std::unique_ptr<Listener>(static_cast<Listener*>(owned)))(Text(reply, evbuffer_get_length(input)));
      reset_at_close(bufferevent_getfd(stream));
      bufferevent_free(stream);
    };
    bufferevent* stream = open(server, 0);
    bufferevent_setcb(stream, on_read, nullptr, nullptr, new Listener(listener));
    bufferevent_write(stream, request.data(), request.size());
    bufferevent_enable(stream, EV_READ);
  }

  void connect(const Address& server) {
    stream_.reset(open(server, BEV_OPT_THREADSAFE));
    bufferevent_set_max_single_write(stream_.get(), 16 << 20);
  }

  void write(Text text) { bufferevent_write(stream_.get(), text.data(), text.size()); }

 private:
  bufferevent* open(const Address& server, int options) {
    const int fd = server.open_socket(SOCK_STREAM | SOCK_NONBLOCK);
    bufferevent* stream = bufferevent_socket_new(base_.get(), fd, options | BEV_OPT_CLOSE_ON_FREE);
    checked(bufferevent_socket_connect(stream, server.data(), static_cast<int>(server.size())), "connect");
    return stream;
  }

  std::unique_ptr<event_base, decltype(&event_base_free)> base_{nullptr, event_base_free};
  std::unique_ptr<bufferevent, decltype(&bufferevent_free)> stream_{nullptr, bufferevent_free};
  std::jthread thread_;
};

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return bench::tasks_main<bench::Libevent>(argc, argv); }
