#pragma once

#include "services.hpp"

namespace soak {

enum class Manner {
  brisk,
  slow,       ///< Sends in dribbles, and keeps pausing its reads.
  resetting,  ///< Aborts at some point.
  silent,     ///< Says nothing, until the server hangs up.
  deaf,       ///< Sends and never reads, until the server hangs up.
};

// Each starts one peer, which checks all that it gets and tells the scene's ledger how it ended.

void call(Scene& scene, EventLoopGroup& loops, const Door& door, Manner manner, std::size_t size_bits, Dice dice);
void call_by_datagram(Scene& scene, EventLoopGroup& loops, const Address& server, Dice dice);

}  // namespace soak
