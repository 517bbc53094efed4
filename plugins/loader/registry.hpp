#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include <loopyard/engine.hpp>

#include "loader/plugin.hpp"
#include "loader/search.hpp"

namespace loopyard::host {

/// One engine's plugins. It loads on demand and keeps no library alive: instances do. [any thread]
class Registry {
 public:
  /// Has the plugins that are linked into the program. For others it searches `folders`, then the bundled one.
  Registry(const Folders& folders, std::shared_ptr<Log> log);

  /// Sets the folders that are searched before all others, and returns those that were.
  Folders search_first(Folders folders);

  void add(const PluginDescriptor& descriptor);

  /// The code that a name stands for now, which is loaded afresh if its file has changed. Throws `Error`.
  [[nodiscard]] std::shared_ptr<const Plugin> find(PluginKind kind, const std::string& name);

  /// Equal requests share one provider for as long as it lives and its file is unchanged. Throws `Error`.
  [[nodiscard]] std::shared_ptr<TransportProvider> provider(const PluginChoice& choice);

  [[nodiscard]] std::vector<PluginInfo> survey();

 private:
  struct Provider {
    PluginChoice choice;
    std::weak_ptr<const Plugin> code;
    std::weak_ptr<TransportProvider> instance;
  };

  [[nodiscard]] Folders folders() const;
  [[nodiscard]] std::shared_ptr<const Plugin> load(const PluginFile& file);
  [[nodiscard]] std::shared_ptr<TransportProvider> running_simulator(const PluginChoice& choice) const;
  [[noreturn]] void throw_unknown(PluginKind kind, const std::string& name) const;

  // Recursive, because a plugin's constructor may log, and the sink is the program's.
  std::recursive_mutex mutex_;
  std::shared_ptr<Log> log_;
  Folders first_folders_;
  Folders own_folders_;
  std::map<std::pair<PluginKind, std::string>, std::shared_ptr<const Plugin>> in_program_;
  std::map<std::filesystem::path, std::weak_ptr<const Plugin>> loaded_;
  std::vector<Provider> providers_;
};

}  // namespace loopyard::host
