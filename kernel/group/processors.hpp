#pragma once

#include <filesystem>
#include <string>

namespace loopyard::detail {

/// The tightest quota, in processors, of the cgroups that the file lists and of those above them. Infinite if none.
[[nodiscard]] double cgroup_quota(const std::filesystem::path& membership_file, const std::filesystem::path& mounts);

/// Throws `Error`.
void pin_this_thread(int cpu);

/// As debuggers and `top` show it. A long name keeps its end, which has the loop's number.
void name_this_thread(const std::string& name) noexcept;

}  // namespace loopyard::detail
