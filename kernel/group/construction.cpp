#include <algorithm>

#include "group/group.hpp"
#include "group/swap.hpp"
#include "group/turnstile.hpp"
#include "support/host.hpp"
#include "support/report.hpp"

namespace loopyard {
namespace {

constexpr int most_threads = 4096;
constexpr Duration drain_timeout = std::chrono::seconds(15);

bool has_no_transport(const GroupOptions& options) {
  const auto& candidates = options.transport.candidates;
  return candidates.size() == 1 && candidates.front().name == no_transport;
}

std::shared_ptr<detail::Group> start_group(const GroupHost& host, std::string name, GroupOptions options,
                                           detail::Group::Driver driver) {
  const std::size_t loop_count = checked_loop_count(options);
  std::shared_ptr<detail::Group> group(new detail::Group(host, std::move(name), loop_count), [](detail::Group* owned) {
    owned->stop();
    owned->drop_ref();
  });
  try {
    group->start(std::move(options), driver);
  } catch (const std::exception& cause) {
    std::throw_with_nested(
        Error(fmt::format("group \"{}\" cannot start: {}", group->name(), cause.what()), Failure::current().code()));
  }
  return group;
}

/// Ends its loop if it is dropped without having run, so that nobody waits for a thread that never came.
struct LoopBody {
  explicit LoopBody(detail::Loop& target) noexcept : loop(&target) {}
  LoopBody(LoopBody&&) noexcept = default;
  ~LoopBody() {
    if (loop) loop->end_unstarted(Error(fmt::format("no thread was started for {}", loop->name())));
  }
  void operator()() { std::exchange(loop, {})->run_on_this_thread(); }

  detail::Ref<detail::Loop> loop;
};

}  // namespace

std::size_t checked_loop_count(const GroupOptions& options) {
  using detail::throw_bad_argument;
  if (options.threads < 0 || options.threads > most_threads) {
    throw_bad_argument("threads is {}, but must be from 0 to {}", options.threads, most_threads);
  }
  if (options.threads == 0 && has_no_transport(options)) {
    throw_bad_argument("threads is 0, but a group with no transport must say how many it needs");
  }
  detail::check_io_ratio(options.io_ratio);
  if (options.max_pending_tasks <= 0) {
    throw_bad_argument("max_pending_tasks is {}, but must be positive", options.max_pending_tasks);
  }
  for (const int cpu : options.cpus) {
    if (cpu < 0) throw_bad_argument("cpus holds {}, but processors are numbered from 0", cpu);
  }
  if (options.thread_factory && options.executor != nullptr) {
    throw_bad_argument("both thread_factory and executor are set, but a loop can run on only one");
  }
  if (options.chooser_factory && !options.chooser.name.empty()) {
    throw_bad_argument("both chooser_factory and chooser \"{}\" are set", options.chooser.name);
  }
  return static_cast<std::size_t>(options.threads != 0 ? options.threads
                                                       : std::min(default_thread_count(), most_threads));
}

GroupHost::GroupHost(std::shared_ptr<PluginSource> plugin_source, std::shared_ptr<Log> shared_log)
    : plugins(std::move(plugin_source)),
      log(std::move(shared_log)),
      swaps(std::make_shared<detail::Turnstile>()),
      budget(std::make_shared<detail::Budget>()),
      watchdog(std::make_shared<detail::Watchdog>(log)) {}

EngineLimits GroupHost::limits() const noexcept { return {budget->limit(), watchdog->limit()}; }

void GroupHost::set_limits(const EngineLimits& limits) const {
  if (limits.max_blocked_time < Duration::zero()) {
    detail::throw_bad_argument("max_blocked_time is {} ns, but must not be negative", limits.max_blocked_time.count());
  }
  budget->set_limit(limits.max_queued_bytes);
  watchdog->set_limit(limits.max_blocked_time);
}

std::shared_ptr<EventLoopGroup> make_group(const GroupHost& host, std::string name, GroupOptions options) {
  return start_group(host, std::move(name), std::move(options), detail::Group::Driver::own);
}

std::shared_ptr<ManualLoop> make_manual_loop(const GroupHost& host, std::string name, GroupOptions options) {
  if (options.threads > 1) detail::throw_bad_argument("threads is {}, but a manual loop is one loop", options.threads);
  options.threads = 1;
  const auto group = start_group(host, std::move(name), std::move(options), detail::Group::Driver::manual);
  return {group, &group->loop(0)};
}

void await_end(EventLoopGroup& group) noexcept { detail::Group::of(group).await_end(); }

namespace detail {

Group::Group(GroupHost host, std::string name, std::size_t loop_count)
    : Loops(loop_count), host_(std::move(host)), name_(std::move(name)) {}

void Group::start(GroupOptions options, Driver driver) {
  clock_ = options.clock;
  // Whether the loops have threads and whose clock they keep depends on the first transport that loads.
  Candidates transports(std::move(options.transport));
  serves_sockets_ = !transports.is_none();
  if (serves_sockets_) {
    const auto& first = transports.load(*host_.plugins);
    simulator_ = first->simulator();
    if (simulator_ != nullptr) {
      if (clock_ || driver == Driver::manual)
        throw Error("a simulated transport keeps the clock and drives its loops itself");
      clock_ = std::shared_ptr<Clock>(first, simulator_);
    }
  }
  if (options.chooser_factory) {
    std::shared_ptr<Chooser> chooser = options.chooser_factory({Loops::size(), log(), "{}"});
    if (!chooser) throw Error("the chooser factory returned null");
    install_chooser("custom", std::move(chooser));
  } else {
    load_chooser(options.chooser);
  }
  if (serves_sockets_ && !clock_ && driver == Driver::own) {
    host_.watchdog->enlist();
    is_watched_ = true;
  }
  make_loops(options);
  start_loops(options, driver);
  if (serves_sockets_) start_transports(*this, std::move(transports)).get();
}

void Group::make_loops(const GroupOptions& options) {
  for (std::size_t index = 0; index < Loops::size(); ++index) {
    LoopSetup setup{
        .group = *this,
        .index = index,
        .name = fmt::format("{}-{}", name_, index + 1),
        .io_ratio = options.io_ratio,
        .select_strategy = options.select_strategy,
        .max_pending_tasks = options.max_pending_tasks,
        .rejection_handler = options.rejection_handler,
        .task_queue_factory = options.task_queue_factory,
        .rebuild_threshold = options.rebuild_threshold,
        .cpu = options.cpus.empty() ? std::nullopt : std::optional(options.cpus[index % options.cpus.size()])};
    auto loop = options.loop_factory ? options.loop_factory(std::move(setup)) : make_loop(std::move(setup));
    if (dynamic_cast<Loop*>(loop.get()) == nullptr || &loop->group() != this || loop->index() != index) {
      throw Error("the loop factory must return what make_loop makes of its setup, with the same group and index");
    }
    loops_.push_back(loop.get());
    owned_loops_.push_back(std::move(loop));
  }
}

void Group::start_loops(const GroupOptions& options, Driver driver) {
  while (started_loops_ < loops_.size()) {
    Loop& next_loop = loop(started_loops_++);
    if (simulator_ != nullptr) {
      next_loop.start_simulated();
    } else if (driver == Driver::manual) {
      next_loop.start_manual();
    } else {
      start_thread(options, next_loop);
    }
  }
  for (EventLoop* each : loops_) Loop::of(*each).started().get();
  launched_ = true;
  on_loop_terminated();
}

void Group::start_thread(const GroupOptions& options, Loop& loop) {
  Task body = LoopBody(loop);
  if (options.executor != nullptr) {
    options.executor->execute(std::move(body));
  } else if (options.thread_factory) {
    threads_.push_back(options.thread_factory({loop.name(), loop.index()}, std::move(body)));
  } else {
    threads_.emplace_back([name = loop.name(), body = std::move(body)]() mutable {
      name_this_thread(name);
      body();
    });
  }
}

void Group::on_loop_started() noexcept { ++running_; }

void Group::on_loop_terminated() noexcept {
  // `start` has a count of its own until all the loops have one, so this cannot come too soon.
  if (--running_ != 0) return;
  Failure first;
  for (const EventLoop* each : loops_) first = first ? first : each->termination_future().failure();
  termination_.complete(first);
}

bool Group::await_end() noexcept {
  const Future<void> terminated = termination_future();
  const bool can_wait =
      std::ranges::none_of(loops_, [](EventLoop* each) { return Loop::of(*each).is_held_up_by_caller(); });
  if (can_wait && !terminated.is_done()) {
    loop(0).take_over();
    run_guarded(log(), "waiting for a group to end", [&] { terminated.wait(); });
  }
  return can_wait;
}

void Group::stop() noexcept {
  begin_graceful_shutdown(Duration::zero(), drain_timeout);
  if (!std::exchange(launched_, true)) {
    for (std::size_t index = 0; index < loops_.size(); ++index) {
      if (index >= started_loops_) loop(index).end_unstarted(Error("its group could not start"));
      loop(index).started().wait();
    }
    on_loop_terminated();
  }

  const bool can_wait = await_end();
  if (!can_wait) loop(0).abandon();
  const Future<void> terminated = termination_future();
  for (std::thread& thread : threads_) {
    if (thread.joinable()) can_wait ? thread.join() : thread.detach();
  }
  if (is_watched_) host_.watchdog->dismiss();
  if (terminated.is_done()) return release_plugins();
  terminated.add_listener([self = Ref(this)] { self->release_plugins(); });
}

/// Futures may keep what is left of the group for long after its engine, and must not keep its libraries too.
void Group::release_plugins() noexcept {
  install_chooser(chooser_name(), nullptr);
  set_provider(transport_name(), nullptr);
  std::shared_ptr<PluginSource> plugins;
  const std::lock_guard lock(mutex_);
  plugins.swap(host_.plugins);
}

}  // namespace detail
}  // namespace loopyard
