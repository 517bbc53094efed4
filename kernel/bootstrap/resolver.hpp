#pragma once

#include <vector>

#include <loopyard/bootstrap.hpp>

#include "loop/loop.hpp"

namespace loopyard::detail {

/// The addresses of `endpoint`, never none, with `loop` for the future's home. An empty `resolver` is the system's.
/// It runs on a thread that nothing waits for, except in a simulation, which must stay on its one thread.
[[nodiscard]] Future<std::vector<Address>> resolve(Loop& loop, const Endpoint& endpoint, const Resolver& resolver);

}  // namespace loopyard::detail
