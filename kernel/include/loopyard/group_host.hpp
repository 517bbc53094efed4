#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include <loopyard/engine_limits.hpp>
#include <loopyard/event_loop_group.hpp>
#include <loopyard/group_options.hpp>
#include <loopyard/transport_provider.hpp>

// The kernel as its host sees it. `Engine` is that host, and programs have no need of this header.

namespace loopyard {

/// Turns names into instances. Each call throws `Error` with the cause and the remedy. [any thread]
class PluginSource {
 public:
  virtual ~PluginSource() = default;

  /// Each result keeps its library loaded.
  [[nodiscard]] virtual std::shared_ptr<TransportProvider> transport(const PluginChoice& choice) = 0;
  [[nodiscard]] virtual std::shared_ptr<Chooser> chooser(const PluginChoice& choice, std::size_t loop_count) = 0;
};

namespace detail {
class Budget;
class Turnstile;
class Watchdog;
}  // namespace detail

/// What the groups of one engine share. Loops keep the log and the plugins alive for as long as they need them.
struct GroupHost {
  GroupHost(std::shared_ptr<PluginSource> plugin_source, std::shared_ptr<Log> shared_log);

  /// There are none until they are set, for this host and all its copies. [any thread]
  [[nodiscard]] EngineLimits limits() const noexcept;
  void set_limits(const EngineLimits& limits) const;

  std::shared_ptr<PluginSource> plugins;
  std::shared_ptr<Log> log;
  std::shared_ptr<detail::Turnstile> swaps;
  std::shared_ptr<detail::Budget> budget;
  std::shared_ptr<detail::Watchdog> watchdog;
};

/// Starts a group and waits until every loop has its transport. If anything fails, nothing is left running.
/// Dropping the last pointer drains the group with no quiet period, and joins its threads.
[[nodiscard]] std::shared_ptr<EventLoopGroup> make_group(const GroupHost& host, std::string name, GroupOptions options);

/// A group of one loop that the calling thread drives.
[[nodiscard]] std::shared_ptr<ManualLoop> make_manual_loop(const GroupHost& host, std::string name,
                                                           GroupOptions options);

/// Waits for a shutdown that has begun, taking over a manual loop from whichever thread drove it. On one of the
/// group's own loops it returns at once.
void await_end(EventLoopGroup& group) noexcept;

struct TransportSwap {
  EventLoopGroup* group;
  TransportChoice choice;
};

/// Swaps the transports of several groups of one host: all of them, or none.
[[nodiscard]] Future<void> swap_transports(std::vector<TransportSwap> swaps);

/// Installs a chooser that has been made already, which cannot fail.
void install_chooser(EventLoopGroup& group, std::string name, std::shared_ptr<Chooser> chooser);

/// The provider that `group` runs on, or null if it has no transport.
[[nodiscard]] std::shared_ptr<TransportProvider> provider_of(const EventLoopGroup& group);

}  // namespace loopyard
