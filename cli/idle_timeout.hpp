#pragma once

#include <chrono>
#include <cstddef>
#include <utility>

#include <loopyard/idle.hpp>
#include <loopyard/plugin_options.hpp>
#include <loopyard/time.hpp>

namespace loopyard::cli {

/// The option `idle_timeout_ms` of a service that carries plain bytes. Zero is no limit. That is not the default,
/// because a peer that has vanished would hold one of its server's connections for ever.
[[nodiscard]] inline Duration read_idle_timeout(const PluginOptions& options) {
  return std::chrono::milliseconds(options.integer("idle_timeout_ms", 600'000, 0));
}

/// Tells whether output that an `IdleDetector` does not watch is still getting through. Ask at each of its events.
class OutputProgress {
 public:
  /// What is undelivered when a silence is first reported gets one more period to move.
  [[nodiscard]] bool goes_on(const Idle& idle, std::size_t undelivered) noexcept {
    if (idle.is_first) undelivered_ = 0;
    return std::exchange(undelivered_, undelivered) != undelivered;
  }

 private:
  std::size_t undelivered_ = 0;
};

}  // namespace loopyard::cli
