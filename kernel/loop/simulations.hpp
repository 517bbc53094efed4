#pragma once

#include <loopyard/detail/future_core.hpp>

namespace loopyard::detail {

class Loop;

// A future with no home does not know which simulation might complete it. Waiting for one steps the simulation that
// the waiting thread started last, since nobody else would.

void note_simulated_loop(Loop& loop);
void forget_simulated_loop(const Loop& loop) noexcept;

/// Steps until `future` is done, nothing can progress, or `timeout` has passed on the virtual clock.
void step_own_simulation(const FutureCore& future, Duration timeout);

}  // namespace loopyard::detail
