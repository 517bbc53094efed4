#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <thread>

#include <loopyard/task.hpp>
#include <loopyard/time.hpp>

namespace loopyard {

class EventLoop;

/// How a turn begins.
enum class Select : std::uint8_t {
  block,  ///< Sleep until there is I/O, a task or a timer. With tasks waiting, this polls instead.
  poll,   ///< Take the I/O that is ready, without sleeping.
  skip,   ///< Go straight to the tasks.
};

struct SelectState {
  bool has_tasks = false;
  Duration idle_for{};  ///< Since the loop last had anything to do.
};

/// Decides how each turn begins. Every loop has a copy of its own, and calls it on its thread.
struct SelectStrategy {
  /// Sleeps whenever it is idle.
  SelectStrategy() = default;

  /// `block`, `busy_wait` or `adaptive`. Any other name throws `std::invalid_argument`.
  SelectStrategy(std::string_view strategy);
  SelectStrategy(const char* strategy) : SelectStrategy(std::string_view(strategy)) {}

  template <class Callable>
    requires std::is_invocable_r_v<Select, Callable&, const SelectState&>
  SelectStrategy(Callable custom) : name("custom"), decide(std::move(custom)) {}

  [[nodiscard]] static SelectStrategy block() { return {}; }

  /// Never sleeps, and takes a whole core.
  [[nodiscard]] static SelectStrategy busy_wait();

  /// Polls for `spin` after its last work, then sleeps.
  [[nodiscard]] static SelectStrategy adaptive(Delay spin = std::chrono::microseconds(50));

  std::string name = "block";
  std::function<Select(const SelectState&)> decide;  ///< Empty for `block`.
  Duration caller_spin{};  ///< How long a thread spins for one of the loop's futures before it sleeps.
};

/// Deals with a task that a full queue refused: throws, drops it, runs it, or offers it again with `try_execute`.
/// It is called on the submitting thread, and not after shutdown.
using RejectionHandler = std::function<void(Task task, EventLoop& loop)>;

/// Throws `RejectedExecution`.
[[nodiscard]] RejectionHandler reject();

/// Sleeps for `pause` and offers the task again, up to `retries` times, then throws. On the loop it throws at once.
[[nodiscard]] RejectionHandler backoff(int retries, Delay pause);

/// A loop's queue, for those who bring their own. Many threads push; one at a time pops.
/// The loop enforces `max_pending_tasks` itself, because the engine's own tasks are exempt from it.
class TaskQueue {
 public:
  virtual ~TaskQueue() = default;

  /// Takes every task. Channels rely on tasks leaving in the order that they came.
  virtual void push(Task task) noexcept = 0;

  /// An empty task if there is none.
  [[nodiscard]] virtual Task pop() noexcept = 0;
};

using TaskQueueFactory = std::function<std::unique_ptr<TaskQueue>(std::size_t max_pending_tasks)>;

struct ThreadSetup {
  std::string name;
  std::size_t index = 0;
};

/// Starts a thread that runs `body`. The group joins it.
using ThreadFactory = std::function<std::thread(const ThreadSetup& setup, Task body)>;

}  // namespace loopyard
