#include "group/group.hpp"

#include <algorithm>
#include <bit>

#include "group/swap.hpp"
#include "support/report.hpp"

namespace loopyard::detail {

EventLoop& Group::next(const Hint& hint) noexcept {
  const std::size_t index = chooser_.choose(*this, hint);
  if (index < loops_.size()) [[likely]] {
    return *loops_[index];
  }
  // Reported ever more seldom, and shared out in turn.
  const std::uint64_t count = ++bad_choices_;
  if (std::has_single_bit(count)) {
    report(log(), LogLevel::error,
           "chooser {} of group {} chose loop {} of {}, which is out of range (bad choices so far: {})", chooser_name(),
           name_, index, loops_.size(), count);
  }
  return *loops_[count % loops_.size()];
}

void Group::set_io_ratio(int ratio) {
  for (EventLoop* loop : loops_) loop->set_io_ratio(ratio);
}

void Group::set_select_strategy(SelectStrategy strategy) {
  for (EventLoop* loop : loops_) Loop::of(*loop).set_select_strategy(strategy);
}

std::string Group::transport_name() const {
  const std::lock_guard lock(mutex_);
  return transport_name_;
}

std::shared_ptr<TransportProvider> Group::provider() const {
  const std::lock_guard lock(mutex_);
  return provider_;
}

void Group::set_provider(std::string name, std::shared_ptr<TransportProvider> provider) {
  const std::lock_guard lock(mutex_);
  transport_name_ = std::move(name);
  provider_.swap(provider);
}

std::shared_ptr<PluginSource> Group::plugins() const {
  const std::lock_guard lock(mutex_);
  if (!host_.plugins) throw Error(fmt::format("group {} has shut down", name_), Errc::loop_shut_down);
  return host_.plugins;
}

Capabilities Group::capabilities() const {
  const auto running = provider();
  return running ? running->capabilities() : Capabilities{.system_sockets = false};
}

Future<void> Group::swap_transport(TransportChoice choice) { return swap_transports({{this, std::move(choice)}}); }
Future<void> Group::rebuild_selectors() { return rebuild_transports(*this, nullptr); }
Future<void> Group::rebuild(Loop& only) { return rebuild_transports(*this, &only); }

void Group::load_chooser(PluginChoice choice) {
  if (choice.name.empty()) choice.name = default_chooser(Loops::size());
  auto chooser = plugins()->chooser(choice, Loops::size());
  install_chooser(std::move(choice.name), std::move(chooser));
}

void Group::install_chooser(std::string name, std::shared_ptr<Chooser> chooser) {
  chooser_.replace(std::move(name), std::move(chooser));
  bad_choices_ = 0;
}

Future<void> Group::swap_chooser(PluginChoice choice) {
  const Promise<void> swapped(this);
  swapped.future().state().complete_with([&] { load_chooser(std::move(choice)); });
  return swapped.future();
}

bool Group::wait(FutureCore& future, Duration timeout) {
  if (in_event_loop()) {
    throw BlockingOperation(
        fmt::format("waiting here would block group {} for ever: use add_listener, then or co_await", name_));
  }
  return loop(0).wait(future, timeout);
}

bool Group::all(bool (EventExecutor::*holds)() const noexcept) const noexcept {
  return std::all_of(loops_.begin(), loops_.end(), [holds](const EventLoop* loop) { return (loop->*holds)(); });
}

// Each of these counts the group, which may end and be dropped by another thread before the last loop is told.

void Group::begin_graceful_shutdown(Duration quiet, Duration timeout) {
  const Ref<Group> keep(this);
  for (EventLoop* loop : loops_) Loop::of(*loop).begin_graceful_shutdown(quiet, timeout);
}

void Group::shutdown() {
  const Ref<Group> keep(this);
  for (EventLoop* loop : loops_) loop->shutdown();
}

std::vector<Task> Group::shutdown_now() {
  const Ref<Group> keep(this);
  std::vector<Task> unstarted;
  for (EventLoop* loop : loops_) {
    for (Task& task : loop->shutdown_now()) unstarted.push_back(std::move(task));
  }
  return unstarted;
}

}  // namespace loopyard::detail

namespace loopyard {

void install_chooser(EventLoopGroup& group, std::string name, std::shared_ptr<Chooser> chooser) {
  detail::Group::of(group).install_chooser(std::move(name), std::move(chooser));
}

std::shared_ptr<TransportProvider> provider_of(const EventLoopGroup& group) {
  return static_cast<const detail::Group&>(group).provider();
}

}  // namespace loopyard
