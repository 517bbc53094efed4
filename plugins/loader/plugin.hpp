#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <loopyard/plugin.hpp>

#include "loader/image.hpp"

namespace loopyard::host {

/// Letters, digits, `_` and `-`, so that a name is never a path.
[[nodiscard]] bool is_plugin_name(std::string_view name) noexcept;

/// `<kind>-<name>.so`.
[[nodiscard]] std::string file_name_of(PluginKind kind, std::string_view name);

/// One version of a plugin's code, which stays mapped until this and every instance made from it have died.
class Plugin : public std::enable_shared_from_this<Plugin> {
 public:
  /// Maps a private copy. Throws `Error` unless it is a plugin of this ABI and toolchain.
  /// If the library later fails to unload, `log` is warned.
  [[nodiscard]] static std::shared_ptr<const Plugin> load(const Image& image, const std::shared_ptr<Log>& log);

  /// For code that is part of the program. Throws as `load` does.
  explicit Plugin(const PluginDescriptor& descriptor, std::filesystem::path file = {});

  [[nodiscard]] PluginKind kind() const noexcept { return descriptor_.kind; }
  [[nodiscard]] const std::string& name() const noexcept { return name_; }
  [[nodiscard]] const std::filesystem::path& file() const noexcept { return file_; }
  [[nodiscard]] bool is_from(const Image& image) const { return digest_ == image.digest && file_ == image.file; }

  /// Why it cannot work on this machine, if it cannot.
  [[nodiscard]] std::optional<std::string> obstacle() const;

  /// Each throws `Error` with the plugin's reason. The result keeps the code and the log alive.
  [[nodiscard]] std::shared_ptr<TransportProvider> make_provider(std::string_view options,
                                                                 const std::shared_ptr<Log>& log) const;
  [[nodiscard]] std::shared_ptr<Chooser> make_chooser(std::string_view options, std::size_t loop_count,
                                                      const std::shared_ptr<Log>& log) const;

 private:
  template <class Interface>
  std::shared_ptr<Interface> make(const void* setup, const std::shared_ptr<Log>& log) const;

  PluginDescriptor descriptor_;
  std::string name_;
  std::filesystem::path file_;
  std::size_t digest_ = 0;
  std::shared_ptr<void> mapping_;
};

}  // namespace loopyard::host
