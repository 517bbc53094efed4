#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include <loopyard/chooser.hpp>
#include <loopyard/transport_provider.hpp>

/// What every plugin must do, as checks that need no test framework. `loopyard verify` and the tests run the same ones.
/// A plugin can crash or hang in a check, so run an untried one in a process of its own.
namespace loopyard::contract {

enum class Outcome : std::uint8_t { passed, failed, skipped };

struct Verdict {
  Outcome outcome = Outcome::passed;
  std::string reason{};  ///< What was broken, or why the check does not apply.
};

class Rig;

/// Drives two transports of a provider on the calling thread, in the kernel's place. A few checks fork, in order to
/// change a limit or a signal handler, and a provider with a simulator must have no other loops meanwhile.
struct TransportCheck {
  std::string_view name;  ///< The promise, as an identifier.
  void (*body)(Rig& rig);

  [[nodiscard]] Verdict run(TransportProvider& provider) const;
};

/// Makes a fresh chooser for so many loops, or throws to refuse that number.
using ChooserMaker = std::function<std::shared_ptr<Chooser>(std::size_t loop_count)>;

struct ChooserCheck {
  std::string_view name;
  void (*body)(const ChooserMaker& make);

  [[nodiscard]] Verdict run(const ChooserMaker& make) const;
};

[[nodiscard]] std::span<const TransportCheck> transport_checks();
[[nodiscard]] std::span<const ChooserCheck> chooser_checks();

}  // namespace loopyard::contract
