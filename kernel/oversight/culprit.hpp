#pragma once

#include <string>

#include <loopyard/detail/activity.hpp>

namespace loopyard::detail {

/// What another thread is running, as in "in a task posted at main.cpp:12". That thread must outlive the call.
[[nodiscard]] std::string describe_culprit(const Activity& doing);

/// A channel calls this before it is destroyed, in case `describe_culprit` is still reading it. [any thread]
void outwait_watchdogs() noexcept;

}  // namespace loopyard::detail
