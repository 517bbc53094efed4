#include "loader/plugin.hpp"

#include <algorithm>
#include <cctype>

#include <fmt/format.h>

#include <loopyard/error.hpp>

#include "wording.hpp"

namespace loopyard::host {
namespace {

/// Reads nothing past `abi` until that has matched, since another version may lay the rest out differently.
PluginDescriptor checked(const PluginDescriptor& descriptor, const std::filesystem::path& file) {
  const std::string subject = file.empty() ? "the plugin" : file.string();
  if (descriptor.abi != plugin_abi) {
    throw Error(fmt::format("{} has plugin ABI {}, and this Loopyard has ABI {}; rebuild it against this version",
                            subject, descriptor.abi, plugin_abi));
  }
  if (descriptor.kind > PluginKind::chooser || !descriptor.name || !descriptor.toolchain || !descriptor.probe ||
      !descriptor.create || !descriptor.never_unload) {
    throw Error(
        fmt::format("{} has an incomplete descriptor; make it with the macros of <loopyard/plugin.hpp>", subject));
  }
  if (std::string_view(descriptor.toolchain) != plugin_toolchain) {
    throw Error(fmt::format("{} was built with another toolchain, on {}; rebuild it on {}, as Loopyard is", subject,
                            descriptor.toolchain, plugin_toolchain));
  }
  if (!is_plugin_name(descriptor.name)) {
    throw Error(fmt::format("{} cannot be called {}; use letters, digits, _ and -", subject, quote(descriptor.name)));
  }
  return descriptor;
}

}  // namespace

bool is_plugin_name(std::string_view name) noexcept {
  const auto is_allowed = [](unsigned char letter) { return std::isalnum(letter) || letter == '_' || letter == '-'; };
  return !name.empty() && std::ranges::all_of(name, is_allowed);
}

std::string file_name_of(PluginKind kind, std::string_view name) {
  return fmt::format("{}-{}.so", to_string(kind), name);
}

Plugin::Plugin(const PluginDescriptor& descriptor, std::filesystem::path file)
    : descriptor_(checked(descriptor, file)), name_(descriptor.name), file_(std::move(file)) {}

std::optional<std::string> Plugin::obstacle() const {
  Reason reason;
  if (descriptor_.probe(reason)) return std::nullopt;
  return std::string(reason.view());
}

template <class Interface>
std::shared_ptr<Interface> Plugin::make(const void* setup, const std::shared_ptr<Log>& log) const {
  if (const auto why = obstacle()) {
    throw Error(fmt::format("{} {} is unusable here: {}", to_string(kind()), quote(name_), *why));
  }
  // Members die in reverse, so the instance goes before its code.
  struct Holder {
    std::shared_ptr<const Plugin> code;
    std::shared_ptr<Log> log;
    std::unique_ptr<Interface> instance;
  };
  const auto holder = std::make_shared<Holder>(Holder{shared_from_this(), log, nullptr});
  Reason reason;
  holder->instance.reset(static_cast<Interface*>(descriptor_.create(setup, reason)));
  if (!holder->instance) throw Error(fmt::format("{} {} refused: {}", to_string(kind()), quote(name_), reason.view()));
  return {holder, holder->instance.get()};
}

std::shared_ptr<TransportProvider> Plugin::make_provider(std::string_view options,
                                                         const std::shared_ptr<Log>& log) const {
  const ProviderSetup setup{*log, options};
  return make<TransportProvider>(&setup, log);
}

std::shared_ptr<Chooser> Plugin::make_chooser(std::string_view options, std::size_t loop_count,
                                              const std::shared_ptr<Log>& log) const {
  const ChooserSetup setup{loop_count, *log, options};
  return make<Chooser>(&setup, log);
}

}  // namespace loopyard::host
