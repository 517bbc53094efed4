#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

// The transports that tests can run on. They are looked for once in a process. [any thread]

namespace loopyard::testing {

/// Loopyard's own five, present or not, and any other that is installed beside them.
[[nodiscard]] const std::vector<std::string>& all_transports();

/// All but `sim`, usable or not.
[[nodiscard]] std::vector<std::string> system_transports();

/// Those of `system_transports()` that work here. Live sockets can pass between any two.
[[nodiscard]] std::vector<std::string> usable_system_transports();

/// Why one of `all_transports()` cannot be used here. Empty if it can, and for any other name.
[[nodiscard]] std::string why_unusable(std::string_view transport);

/// For `EngineOptions::plugin_paths`: the folder of the emulated `kqueue`, unless a real one works here.
[[nodiscard]] const std::vector<std::filesystem::path>& plugin_paths();

}  // namespace loopyard::testing
