#pragma once

#include <cstddef>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <loopyard/chooser.hpp>
#include <loopyard/loop_policies.hpp>
#include <loopyard/plugin_choice.hpp>

namespace loopyard {

class EventLoopGroup;

inline constexpr int unbounded_tasks = std::numeric_limits<int>::max();

/// What one loop is made from. A loop factory gets it filled in from the group's options, and may change it.
struct LoopSetup {
  EventLoopGroup& group;
  std::size_t index;
  std::string name;
  int io_ratio;
  SelectStrategy select_strategy;
  int max_pending_tasks;
  RejectionHandler rejection_handler;
  TaskQueueFactory task_queue_factory;
  int rebuild_threshold;
  std::optional<int> cpu;
};

/// Makes a loop that has not started. Only for a loop factory to call.
[[nodiscard]] std::shared_ptr<EventLoop> make_loop(LoopSetup setup);

/// Returns the result of `make_loop`, or throws to fail the group.
using LoopFactory = std::function<std::shared_ptr<EventLoop>(LoopSetup setup)>;

using ChooserFactory = std::function<std::unique_ptr<Chooser>(const ChooserSetup& setup)>;

/// Everything that goes into a group. Every member has a default.
struct GroupOptions {
  /// Zero is `default_thread_count()`, which a group with no transport may not ask for.
  int threads = 0;
  TransportChoice transport{};
  PluginChoice chooser{};
  int io_ratio = 50;
  SelectStrategy select_strategy{};

  /// For each loop. Less than 16 counts as 16.
  int max_pending_tasks = unbounded_tasks;

  /// Empty is `reject()`.
  RejectionHandler rejection_handler{};

  /// A loop rebuilds its transport after this many early, empty wake-ups in a row. Less than 3 means never.
  int rebuild_threshold = 512;

  /// Pins loop `i` to processor `cpus[i % cpus.size()]`. Linux only.
  std::vector<int> cpus{};

  ThreadFactory thread_factory{};

  /// Runs the loops in place of threads of the group's own. It must run `threads` tasks at once until they end.
  Executor* executor = nullptr;

  LoopFactory loop_factory{};

  /// Makes the chooser in place of a plugin.
  ChooserFactory chooser_factory{};
  TaskQueueFactory task_queue_factory{};

  /// Replaces the system's clock, for tests. After moving it, give each loop a task so that it looks.
  std::shared_ptr<Clock> clock{};
};

/// Twice the processors that this process may use, counting its affinity and its cgroup's quota; or the value of
/// `LOOPYARD_EVENT_LOOP_THREADS`. At least 1. Throws `Error` if that variable holds no number.
[[nodiscard]] int default_thread_count();

/// The number of loops that `options` ask for. Throws `std::invalid_argument` for any value that no group can have.
[[nodiscard]] std::size_t checked_loop_count(const GroupOptions& options);

}  // namespace loopyard
