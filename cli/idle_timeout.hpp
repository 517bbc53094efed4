#pragma once

#include <chrono>

#include <loopyard/plugin_options.hpp>
#include <loopyard/time.hpp>

namespace loopyard::cli {

/// The option `idle_timeout_ms` of a service that carries plain bytes. Zero is no limit. That is not the default,
/// because a peer that has vanished would hold one of its server's connections for ever.
[[nodiscard]] inline Duration read_idle_timeout(const PluginOptions& options) {
  return std::chrono::milliseconds(options.integer("idle_timeout_ms", 600'000, 0));
}

}  // namespace loopyard::cli
