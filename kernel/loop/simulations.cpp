#include "loop/simulations.hpp"

#include <mutex>
#include <thread>
#include <vector>

#include "loop/loop.hpp"

namespace loopyard::detail {
namespace {

struct SimulatedLoops {
  std::mutex mutex;
  std::vector<std::pair<std::thread::id, Loop*>> by_starter;
};

SimulatedLoops& simulated_loops() {
  static auto* const loops = new SimulatedLoops;  // never destroyed: a static engine ends while the program exits
  return *loops;
}

constinit thread_local bool has_started_simulation = false;

}  // namespace

void note_simulated_loop(Loop& loop) {
  has_started_simulation = true;
  const std::lock_guard lock(simulated_loops().mutex);
  simulated_loops().by_starter.emplace_back(std::this_thread::get_id(), &loop);
}

void forget_simulated_loop(const Loop& loop) noexcept {
  const std::lock_guard lock(simulated_loops().mutex);
  std::erase_if(simulated_loops().by_starter, [&](const auto& entry) { return entry.second == &loop; });
}

void step_own_simulation(const FutureCore& future, Duration timeout) {
  if (!has_started_simulation || current_loop != nullptr) return;
  Ref<Loop> last;  // which keeps its simulator
  {
    const std::lock_guard lock(simulated_loops().mutex);
    for (const auto& [starter, loop] : simulated_loops().by_starter) {
      if (starter == std::this_thread::get_id()) last = Ref(loop);
    }
  }
  if (!last) return;
  const TimePoint limit = after(last->now(), timeout);
  while (!future.is_done() && last->simulator()->step(limit)) {
  }
}

}  // namespace loopyard::detail
