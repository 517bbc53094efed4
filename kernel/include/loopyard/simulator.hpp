#pragma once

#include <string_view>

#include <loopyard/time.hpp>

namespace loopyard {

/// A loop with no thread, as its simulator sees it.
class SteppedLoop {
 public:
  /// When it next has work of its own: now or earlier if tasks wait, else its next timer, else `never`.
  /// Its transport's events are for the simulator to know.
  [[nodiscard]] virtual TimePoint next_work() noexcept = 0;

  /// Runs one turn, which calls `Transport::run` with no wait. The loop may `leave` meanwhile.
  virtual void step() noexcept = 0;

 protected:
  ~SteppedLoop() = default;
};

/// A virtual clock, and the scheduler of every loop that lives by it. All but `now` is for one thread at a time.
class Simulator : public Clock {
 public:
  /// A loop joins before it has a transport, and leaves after it has destroyed its last.
  virtual void join(SteppedLoop& loop) noexcept = 0;
  virtual void leave(SteppedLoop& loop) noexcept = 0;

  /// Steps one loop that has work, first moving the clock on to that work if need be, but not past `limit`.
  /// Returns false if there is none by then; the clock then stands at `limit`, unless that is `never`.
  virtual bool step(TimePoint limit) noexcept = 0;

  /// The simulator's own interface of that name, or null. A `dynamic_cast` cannot be relied on to reach into a plugin.
  [[nodiscard]] virtual void* find_interface(std::string_view /*name*/) noexcept { return nullptr; }
};

}  // namespace loopyard
