#pragma once

#include <string>

#include <loopyard/manifest.hpp>

namespace loopyard::cli {

struct Service {
  PipelineInitializer pipeline;

  /// A shell line that talks to it at an address.
  std::string (*example)(const Address& address);
};

/// Throws `Error` for an unknown service, or for options that it does not take.
[[nodiscard]] Service make_service(const ServerEntry& server);

}  // namespace loopyard::cli
