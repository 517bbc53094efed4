#include <array>
#include <functional>
#include <memory>

#include <loopyard/testing/manual_clock.hpp>

namespace loopyard::testing {

namespace {

/// Succeeds its promise when its last owner lets go.
struct Lookout {
  ~Lookout() { looked.try_success(); }

  Promise<void> looked;
};

template <class Loops>
Future<void> make_look(Loops& loops) {
  const auto lookout = std::make_shared<Lookout>();
  for (EventLoop& loop : loops) {
    // One of the engine's own tasks, since a user's would start a graceful shutdown's quiet period again.
    Task look = [&loop, lookout] {
      // Timers fire in order, so this one follows all that are due.
      if (!loop.is_shutting_down()) loop.schedule([lookout] {}, Duration::zero());
    };
    loop.home().post(look);
  }
  return lookout->looked.future();
}

}  // namespace

void ManualClock::advance(Delay delay) noexcept {
  for (TimePoint from = now(); !now_.compare_exchange_weak(from, after(from, delay));) {
  }
}

Future<void> ManualClock::advance(Delay delay, EventLoop& loop) {
  advance(delay);
  const std::array only{std::ref(loop)};
  return make_look(only);
}

Future<void> ManualClock::advance(Delay delay, EventLoopGroup& group) {
  advance(delay);
  return make_look(group);
}

}  // namespace loopyard::testing
