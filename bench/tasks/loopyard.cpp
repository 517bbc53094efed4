// Loopyard as its users get it: the public API, default settings, and plugins from their shared objects.

#include <functional>

#include <loopyard/connection.hpp>
#include <loopyard/loopyard.hpp>

#include "tasks/cases.hpp"

namespace {

class Loopyard {
 public:
  using Timer = loopyard::ScheduledFuture<void>;

  explicit Loopyard(const bench::TaskArguments& arguments)
      : group_(engine_.add_group("tasks", options_for(arguments))),
        loop_(group_[0]),
        uses_coroutines_(arguments.uses_coroutines) {}

  template <typename Task>
  void execute(Task task) {
    loop_.execute(std::move(task));
  }

  template <typename Task>
  void schedule(Timer& timer, Task& task, bench::Delay delay) {
    timer = loop_.schedule(std::ref(task), delay);
  }

  static void cancel(Timer& timer) { std::exchange(timer, {}).cancel(); }

  template <typename Task>
  auto submit(Task task) {
    return loop_.submit(task);
  }

  template <typename Task, typename Listener>
  void submit(Task task, Listener listener) {
    loop_.submit(task).add_listener([listener](const loopyard::Future<std::size_t>& done) { listener(done.get()); });
  }

  const void* next() { return &group_.next(); }

  template <typename Task>
  void chain_steps(std::size_t count, Task task) {
    loop_.execute([this, count, task] {
      const std::size_t links = std::min<std::size_t>(count, 100);
      const auto start = loop_.make_promise();
      loopyard::Future<void> chain = start.future();
      for (std::size_t link = 0; link < links; ++link) chain = chain.then(task);
      if (count > links) chain.add_listener([=, this] { chain_steps(count - links, task); });
      start.set_success();
    });
  }

  template <typename Task>
  void await_steps(std::size_t count, Task task) {
    loopyard::spawn(loop_, [count, task]() -> loopyard::Coroutine<> {
      for (std::size_t step = 0; step < count; ++step) {
        co_await loopyard::sleep_for(bench::Delay(0));
        task();
      }
    });
  }

  template <typename Listener>
  void call(const bench::Address& server, bench::Text request, Listener listener) {
    if (address_.empty()) address_ = server.text();
    if (uses_coroutines_) return void(loopyard::spawn(loop_, converse<Listener>, address_, request, listener));
    const auto handlers = [=](loopyard::Pipeline& pipeline) {
      pipeline.emplace_back<Call<Listener>>(request, listener);
    };
    static_cast<void>(loopyard::Bootstrap(loop_).pipeline(handlers).connect(address_));
  }

  void connect(const bench::Address& server) { channel_ = loopyard::Bootstrap(loop_).connect(server.text()).get(); }
  void write(bench::Text text) const { channel_.write(text); }

 private:
  template <typename Listener>
  struct Call final : loopyard::Handler<loopyard::ByteView> {
    Call(bench::Text text, Listener hears) : request(text), listener(hears) {}

    void on_active(Context& context) override { context.write(request); }
    void on_read(Context& context, loopyard::ByteView reply) override {
      context.abort();
      listener(reply.text());
    }

    bench::Text request;
    Listener listener;
  };

  template <typename Listener>
  static loopyard::Coroutine<> converse(std::string address, bench::Text request, Listener listener) {
    loopyard::Connection connection = co_await loopyard::Connection::connect(std::move(address));
    co_await connection.write(request);
    const loopyard::Received reply = co_await connection.read();
    listener(reply.bytes.text());
    connection.channel().abort();
  }

  static loopyard::GroupOptions options_for(const bench::TaskArguments& arguments) {
    loopyard::GroupOptions options{.threads = arguments.name == "next" ? 4 : 1, .transport = arguments.transport};
    if (!arguments.strategy.empty()) options.select_strategy = std::string_view(arguments.strategy);
    return options;
  }

  loopyard::Engine engine_;
  loopyard::EventLoopGroup& group_;
  loopyard::EventLoop& loop_;
  bool uses_coroutines_;
  std::string address_;
  loopyard::Channel channel_;
};

}  // namespace

int main(int argc, char** argv) { return bench::tasks_main<Loopyard>(argc, argv); }
