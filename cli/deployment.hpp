#pragma once

#include <filesystem>
#include <vector>

#include <loopyard/engine.hpp>
#include <loopyard/manifest.hpp>

#include "entrance.hpp"
#include "services.hpp"

namespace loopyard::cli {

/// One for each server. It reads their certificates, and throws `Error` if it cannot.
[[nodiscard]] std::vector<Entrance> open_entrances(const Manifest& manifest);

/// A manifest with its services checked and its groups running, but nothing bound yet.
struct Deployment {
  /// Prints what each group runs on. Throws `Error`, naming the place in the manifest.
  explicit Deployment(const std::filesystem::path& file);

  Manifest manifest;
  std::vector<Service> services;  ///< In the order of `manifest.servers`, as `entrances` is.
  std::vector<Entrance> entrances;
  Engine engine;
};

}  // namespace loopyard::cli
