#pragma once

#include <chrono>
#include <filesystem>
#include <string>
#include <vector>

// Each returns the process's exit status, or throws what to tell the user.

namespace loopyard::cli {

/// Call before any thread starts: it blocks the signals that it waits for.
[[nodiscard]] int serve(const std::filesystem::path& manifest_file, std::chrono::seconds drain_timeout);

[[nodiscard]] int check_manifest(const std::filesystem::path& manifest_file);
[[nodiscard]] int list_plugins(const std::vector<std::filesystem::path>& folders, bool as_json);

/// Call before any thread starts: it forks.
[[nodiscard]] int verify(const std::filesystem::path& plugin_file, const std::string& options,
                         std::chrono::seconds deadline);

}  // namespace loopyard::cli
