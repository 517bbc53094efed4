#pragma once

#include <chrono>
#include <functional>

#include <loopyard/contract.hpp>

namespace loopyard::cli {

struct IsolatedResult {
  contract::Verdict verdict;
  bool hung = false;
};

/// Runs `work` in a child process, so that a throw, a crash, an exit or a hang is a failed verdict like any other.
/// The calling process must have one thread.
[[nodiscard]] IsolatedResult run_isolated(const std::function<contract::Verdict()>& work,
                                          std::chrono::seconds deadline);

}  // namespace loopyard::cli
