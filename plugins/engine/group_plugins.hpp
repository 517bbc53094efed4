#pragma once

#include <memory>
#include <mutex>
#include <string>

#include <loopyard/group_host.hpp>

#include "loader/registry.hpp"

namespace loopyard::host {

/// A chooser, and what it was made from.
struct MadeChooser {
  PluginChoice choice;
  std::shared_ptr<const Plugin> code;
  std::shared_ptr<Chooser> instance;
};

/// One group's view of the registry. It remembers the group's chooser, so that an unchanged one can keep its state.
class GroupPlugins final : public PluginSource {
 public:
  GroupPlugins(std::shared_ptr<Registry> registry, std::shared_ptr<Log> log);

  [[nodiscard]] std::shared_ptr<TransportProvider> transport(const PluginChoice& choice) override;
  [[nodiscard]] std::shared_ptr<Chooser> chooser(const PluginChoice& choice, std::size_t loop_count) override;

  /// Changes nothing, so that several groups can all succeed before any is touched. Throws `Error`.
  [[nodiscard]] MadeChooser prepare(const PluginChoice& choice, std::size_t loop_count);

  /// Whether the group already has a chooser of the same code and options.
  [[nodiscard]] bool is_running(const MadeChooser& chooser);

  void install(EventLoopGroup& group, const MadeChooser& chooser);

 private:
  void remember(const MadeChooser& chooser);

  std::shared_ptr<Registry> registry_;
  std::shared_ptr<Log> log_;
  std::mutex mutex_;
  PluginChoice running_choice_;
  std::weak_ptr<const Plugin> running_code_;
};

}  // namespace loopyard::host
