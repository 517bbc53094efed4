#pragma once

#include <cstddef>
#include <filesystem>
#include <string>

// What the system allows this process and its threads.

namespace loopyard::detail {

/// The tightest quota, in processors, of the cgroups that the file lists and of those above them. Infinite if none.
[[nodiscard]] double cgroup_quota(const std::filesystem::path& membership_file, const std::filesystem::path& mounts);

/// The same for memory, in bytes.
[[nodiscard]] double cgroup_memory(const std::filesystem::path& membership_file, const std::filesystem::path& mounts);

/// The machine's memory, or the cgroups' limit if that is less.
[[nodiscard]] std::size_t available_memory();

/// Throws `Error`.
void pin_this_thread(int cpu);

/// As debuggers and `top` show it. A long name keeps its end, which has the loop's number.
void name_this_thread(const std::string& name) noexcept;

}  // namespace loopyard::detail
