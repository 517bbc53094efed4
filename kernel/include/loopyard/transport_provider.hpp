#pragma once

#include <array>
#include <cstddef>
#include <exception>
#include <string_view>
#include <utility>

#include <loopyard/log.hpp>
#include <loopyard/simulator.hpp>
#include <loopyard/transport.hpp>

namespace loopyard {

/// Why a plugin declines, in a form that crosses the plugin boundary.
struct Reason {
  std::array<char, 512> text{};

  void set(std::string_view why) noexcept { text[why.copy(text.data(), text.size() - 1)] = '\0'; }
  [[nodiscard]] std::string_view view() const noexcept { return text.data(); }
};

/// `new T(arguments...)`, or null with what the constructor threw in `reason`.
template <class T, class... Arguments>
[[nodiscard]] T* make_or_explain(Reason& reason, Arguments&&... arguments) noexcept {
  try {
    return new T(std::forward<Arguments>(arguments)...);
  } catch (const std::exception& error) {
    reason.set(error.what());
  } catch (...) {
    reason.set("its constructor threw something that is no std::exception");
  }
  return nullptr;
}

/// What a transport can do. Programs and tests branch on these, never on its name.
struct Capabilities {
  bool system_sockets = true;  ///< Its sockets are the operating system's, and it can watch any descriptor.
  bool completions = false;    ///< The system reads and writes for it, rather than saying when it may.
  bool emulated = false;       ///< It runs over a stand-in for its system interface, and is meant for tests.
};

/// What a provider's constructor may take. It throws to refuse.
struct ProviderSetup {
  Log& log;                  ///< Outlives the provider.
  std::string_view options;  ///< A JSON object, lent for the call.
};

struct TransportSetup {
  TransportEvents& events;  ///< Outlives the transport.
  SteppedLoop& loop;        ///< The loop that it will serve, for a simulator to recognise.
};

/// What a transport plugin gives an engine: the state that its transports share. It outlives them. [any thread]
class TransportProvider {
 public:
  virtual ~TransportProvider() = default;

  [[nodiscard]] virtual Capabilities capabilities() const noexcept { return {}; }

  /// Makes one loop's transport, which the caller deletes, or returns null and says why. [that loop's thread]
  [[nodiscard]] virtual Transport* create(const TransportSetup& setup, Reason& reason) noexcept = 0;

  /// Not null if the provider keeps the clock and steps its loops itself. Then they start no threads.
  [[nodiscard]] virtual Simulator* simulator() noexcept { return nullptr; }
};

}  // namespace loopyard
