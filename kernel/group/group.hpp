#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include <loopyard/group_host.hpp>

#include "group/chooser_slot.hpp"
#include "loop/loop.hpp"

namespace loopyard::detail {

/// The one kind of group. Its owner, its running loops and its futures count it.
class Group final : public EventLoopGroup, public Home, private Loops {
 public:
  enum class Driver : bool { own, manual };

  Group(GroupHost host, std::string name, std::size_t loop_count);

  [[nodiscard]] static Group& of(EventLoopGroup& group) noexcept { return static_cast<Group&>(group); }
  using EventLoopGroup::size;

  /// Makes and starts the loops, and waits for their transports. `stop` must follow, even if this throws.
  void start(GroupOptions options, Driver driver);

  /// Drains with no quiet period, and joins. On one of its own loops it cannot wait, and lets them end by themselves.
  void stop() noexcept;

  /// Returns false, at once, where waiting would never end.
  bool await_end() noexcept;

  // EventLoopGroup.
  using EventExecutor::next;
  [[nodiscard]] EventLoop& next(const Hint& hint) noexcept override;
  void execute(Task task) override { next().execute(std::move(task)); }
  void lazy_execute(Task task) override { next().lazy_execute(std::move(task)); }
  [[nodiscard]] const RefCounted* lifetime() const noexcept override { return this; }
  [[nodiscard]] bool in_event_loop() const noexcept override {
    return current_loop != nullptr && &current_loop->group() == this;
  }
  [[nodiscard]] TimePoint now() const noexcept override { return loop(0).now(); }
  [[nodiscard]] const std::string& name() const noexcept override { return name_; }
  void set_io_ratio(int ratio) override;
  void set_select_strategy(SelectStrategy strategy) override;
  [[nodiscard]] std::string transport_name() const override;
  [[nodiscard]] std::string chooser_name() const override { return chooser_.name(); }
  [[nodiscard]] Capabilities capabilities() const override;
  Future<void> swap_transport(TransportChoice choice) override;
  Future<void> rebuild_selectors() override;
  Future<void> swap_chooser(PluginChoice choice) override;

  void shutdown() override;
  std::vector<Task> shutdown_now() override;
  [[nodiscard]] bool is_shutting_down() const noexcept override { return all(&EventLoop::is_shutting_down); }
  [[nodiscard]] bool is_shutdown() const noexcept override { return all(&EventLoop::is_shutdown); }
  [[nodiscard]] bool is_terminated() const noexcept override { return all(&EventLoop::is_terminated); }
  [[nodiscard]] Future<void> termination_future() const override { return termination_.future(); }
  HookId add_shutdown_hook(Task hook) override { return loop(0).add_shutdown_hook(std::move(hook)); }
  bool remove_shutdown_hook(HookId hook) override { return loop(0).remove_shutdown_hook(hook); }

  // Home.
  [[nodiscard]] bool is_current() const noexcept override { return in_event_loop(); }
  bool post(Task& task) noexcept override { return loop(0).post(task); }
  bool wait(FutureCore& future, Duration timeout) override;
  [[nodiscard]] Log& log() const noexcept override { return *host_.log; }

  // For its loops, and for swaps.
  [[nodiscard]] Loop& loop(std::size_t index) const noexcept { return Loop::of(*loops_[index]); }
  [[nodiscard]] const std::shared_ptr<Log>& shared_log() const noexcept { return host_.log; }
  [[nodiscard]] const std::shared_ptr<Clock>& clock() const noexcept { return clock_; }
  [[nodiscard]] Simulator* simulator() const noexcept { return simulator_; }
  [[nodiscard]] bool serves_sockets() const noexcept { return serves_sockets_; }
  [[nodiscard]] const std::shared_ptr<Budget>& budget() const noexcept { return host_.budget; }

  /// Null if its loops are not watched.
  [[nodiscard]] std::shared_ptr<Watchdog> watchdog() const noexcept { return is_watched_ ? host_.watchdog : nullptr; }
  [[nodiscard]] Turnstile& swaps() const noexcept { return *host_.swaps; }
  [[nodiscard]] std::shared_ptr<PluginSource> plugins() const;
  [[nodiscard]] std::shared_ptr<TransportProvider> provider() const;
  void set_provider(std::string name, std::shared_ptr<TransportProvider> provider);
  void install_chooser(std::string name, std::shared_ptr<Chooser> chooser);
  Future<void> rebuild(Loop& only);
  void on_loop_started() noexcept;
  void on_loop_terminated() noexcept;

 private:
  void begin_graceful_shutdown(Duration quiet, Duration timeout) override;
  [[nodiscard]] std::span<EventLoop* const> loops() const noexcept override { return loops_; }

  // Loops.
  [[nodiscard]] std::size_t channels(std::size_t index) const noexcept override {
    return loop(index).channel_count().load(std::memory_order_relaxed);
  }
  [[nodiscard]] std::size_t pending_tasks(std::size_t index) const noexcept override {
    return loop(index).pending_tasks();
  }
  [[nodiscard]] double busy_ratio(std::size_t index) const noexcept override {
    return loop(index).load().busy_ratio(now());
  }
  [[nodiscard]] Duration busy_time(std::size_t index) const noexcept override {
    return loop(index).load().busy_time(now());
  }

  [[nodiscard]] bool all(bool (EventExecutor::*holds)() const noexcept) const noexcept;
  void load_chooser(PluginChoice choice);
  void make_loops(const GroupOptions& options);
  void start_loops(const GroupOptions& options, Driver driver);
  void start_thread(const GroupOptions& options, Loop& loop);
  void release_plugins() noexcept;

  GroupHost host_;
  const std::string name_;
  std::shared_ptr<Clock> clock_;
  Simulator* simulator_ = nullptr;
  bool serves_sockets_ = false;
  bool is_watched_ = false;
  std::vector<std::shared_ptr<EventLoop>> owned_loops_;
  std::vector<EventLoop*> loops_;
  std::vector<std::thread> threads_;
  std::size_t started_loops_ = 0;
  bool launched_ = false;
  std::atomic<std::size_t> running_{1};  // its loops, and one more until it has launched them all

  alignas(contention_bytes) ChooserSlot chooser_;
  std::atomic<std::uint64_t> bad_choices_{0};

  alignas(contention_bytes) mutable std::mutex mutex_;
  std::string transport_name_ = no_transport;
  std::shared_ptr<TransportProvider> provider_;
  Termination termination_{*this};
};

}  // namespace loopyard::detail
