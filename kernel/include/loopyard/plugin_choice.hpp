#pragma once

#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

namespace loopyard {

/// A plugin by name, with its options as the text of a JSON object. An empty name means the default.
struct PluginChoice {
  PluginChoice() = default;
  PluginChoice(const char* plugin) : name(plugin) {}
  PluginChoice(std::string plugin, std::string json = "{}") : name(std::move(plugin)), options(std::move(json)) {}

  friend bool operator==(const PluginChoice&, const PluginChoice&) = default;

  std::string name;
  std::string options = "{}";
};

/// Transports in order of preference: the first that starts on every loop is used. None means the platform's default.
struct TransportChoice {
  TransportChoice() = default;
  TransportChoice(const char* name) : candidates{PluginChoice(name)} {}
  TransportChoice(std::string name) : candidates{PluginChoice(std::move(name))} {}
  TransportChoice(PluginChoice only) : candidates{std::move(only)} {}
  TransportChoice(std::initializer_list<PluginChoice> in_order) : candidates(in_order) {}

  friend bool operator==(const TransportChoice&, const TransportChoice&) = default;

  std::vector<PluginChoice> candidates;
};

/// The transport of a group for blocking work, whose loops run tasks and timers but no channels.
inline constexpr const char* no_transport = "none";

#ifdef __linux__
inline constexpr const char* default_transport = "epoll";
#else
inline constexpr const char* default_transport = "kqueue";
#endif

/// The chooser of a group that names none.
[[nodiscard]] constexpr const char* default_chooser(std::size_t loop_count) noexcept {
  return (loop_count & (loop_count - 1)) == 0 ? "power_of_two" : "round_robin";
}

}  // namespace loopyard
