#pragma once

#include <cstring>
#include <exception>
#include <stdexcept>
#include <string>
#include <string_view>

#include <loopyard/contract.hpp>

/// An entry in a list of checks, named after its function.
#define LOOPYARD_CHECK(function) {#function, function}

namespace loopyard::contract {

/// Ends a check that has nothing to say about this plugin on this machine.
struct NotApplicable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline void expect(bool holds, std::string_view promise) {
  if (!holds) throw std::runtime_error("expected " + std::string(promise));
}

inline void expect_error(Errno actual, Errno wanted, std::string_view call) {
  const auto describe = [](Errno error) { return error == 0 ? "success" : '"' + std::string(strerror(error)) + '"'; };
  if (actual != wanted) expect(false, describe(wanted) + " from " + std::string(call) + ", not " + describe(actual));
}

inline void expect_success(Errno actual, std::string_view call) { expect_error(actual, 0, call); }

template <class Body>
[[nodiscard]] Verdict judge(const Body& body) {
  try {
    body();
    return {};
  } catch (const NotApplicable& why) {
    return {Outcome::skipped, why.what()};
  } catch (const std::exception& why) {
    return {Outcome::failed, why.what()};
  }
}

}  // namespace loopyard::contract
