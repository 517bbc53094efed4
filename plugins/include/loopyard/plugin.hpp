#pragma once

#include <cstdint>
#include <exception>
#include <string_view>
#include <type_traits>

#include <loopyard/chooser.hpp>
#include <loopyard/transport_provider.hpp>

// All that a plugin includes. Its class is constructed from a `ChooserSetup` or a `ProviderSetup`, or by default if it
// takes no options, and may have these static members:
//
//   static void probe();                  Throws to say why the plugin is unusable on this machine.
//   static const void* never_unload();    Any address in a library that must stay loaded for the life of the process,
//                                         as one that starts threads must: the plugin itself, or a dependency.
//
// A plugin that has a `thread_local` with a destructor cannot be unloaded.

namespace loopyard {

/// Raised whenever an interface that plugins use changes its layout or its meaning. Only an equal number is loaded.
inline constexpr std::uint32_t plugin_abi = 1;

/// Views and spans cross the boundary, and each standard library lays them out in its own way.
#if defined(_LIBCPP_VERSION)
inline constexpr const char* plugin_toolchain = "libc++";
#elif defined(__GLIBCXX__)
inline constexpr const char* plugin_toolchain = "libstdc++";
#else
inline constexpr const char* plugin_toolchain = "an unknown standard library";
#endif

enum class PluginKind : std::uint32_t { transport, chooser };

[[nodiscard]] constexpr std::string_view to_string(PluginKind kind) noexcept {
  return kind == PluginKind::transport ? "transport" : "chooser";
}

/// The one symbol that a plugin exports. `abi` comes first in every version.
struct PluginDescriptor {
  std::uint32_t abi;
  PluginKind kind;
  const char* name;
  const char* toolchain;
  bool (*probe)(Reason& reason) noexcept;

  /// Makes a `Chooser` from a `ChooserSetup`, or a `TransportProvider` from a `ProviderSetup`. Null if it refuses.
  void* (*create)(const void* setup, Reason& reason) noexcept;
  const void* (*never_unload)() noexcept;
};

namespace detail {

/// An entry in the list of plugins that are linked into the program. The list is complete before `main`.
struct __attribute__((visibility("default"))) LinkedPlugin {
  explicit LinkedPlugin(const PluginDescriptor& linked) noexcept : descriptor(linked), next(first) { first = this; }

  static inline constinit const LinkedPlugin* first = nullptr;
  const PluginDescriptor& descriptor;
  const LinkedPlugin* next;
};

template <class Plugin, class Interface, class Setup>
struct PluginEntry {
  static_assert(std::is_base_of_v<Interface, Plugin>, "a plugin derives from Chooser or from TransportProvider");

  static bool probe([[maybe_unused]] Reason& reason) noexcept {
    if constexpr (requires { Plugin::probe(); }) {
      try {
        Plugin::probe();
      } catch (const std::exception& error) {
        reason.set(error.what());
        return false;
      } catch (...) {
        reason.set("its probe threw something that is no std::exception");
        return false;
      }
    }
    return true;
  }

  static void* create(const void* erased_setup, Reason& reason) noexcept {
    const auto& setup = *static_cast<const Setup*>(erased_setup);
    if constexpr (std::is_constructible_v<Plugin, const Setup&>) {
      return static_cast<Interface*>(make_or_explain<Plugin>(reason, setup));
    } else {
      if (setup.options == "{}") return static_cast<Interface*>(make_or_explain<Plugin>(reason));
      reason.set("it takes no options");
      return nullptr;
    }
  }

  static const void* never_unload() noexcept {
    if constexpr (requires { Plugin::never_unload(); }) {
      return Plugin::never_unload();
    } else {
      return nullptr;
    }
  }

  static constexpr PluginDescriptor describe(PluginKind kind, const char* name) noexcept {
    return {plugin_abi, kind, name, plugin_toolchain, &probe, &create, &never_unload};
  }
};

}  // namespace detail

template <class Plugin>
[[nodiscard]] constexpr PluginDescriptor describe_chooser(const char* name) noexcept {
  return detail::PluginEntry<Plugin, Chooser, ChooserSetup>::describe(PluginKind::chooser, name);
}

template <class Provider>
[[nodiscard]] constexpr PluginDescriptor describe_transport(const char* name) noexcept {
  return detail::PluginEntry<Provider, TransportProvider, ProviderSetup>::describe(PluginKind::transport, name);
}

}  // namespace loopyard

/// To link a plugin's source into a program, define this as a name of your own while compiling that source. Then
/// declare `extern "C" const loopyard::PluginDescriptor that_name;` and give it to `Engine::add_plugin`.
#ifndef LOOPYARD_PLUGIN_SYMBOL
#define LOOPYARD_PLUGIN_SYMBOL loopyard_plugin
#endif

/// Define LOOPYARD_LINKED_PLUGIN too, as a static build does, and every engine has the plugin without being given it.
/// The priority puts it ahead of an engine that is a global.
#ifdef LOOPYARD_LINKED_PLUGIN
#define LOOPYARD_LIST_PLUGIN \
  [[gnu::init_priority(101)]] static const ::loopyard::detail::LinkedPlugin loopyard_listed(LOOPYARD_PLUGIN_SYMBOL);
#else
#define LOOPYARD_LIST_PLUGIN
#endif

#define LOOPYARD_EXPORT_PLUGIN(...)                                                                                \
  extern "C"                                                                                                       \
      __attribute__((visibility("default"))) constinit const ::loopyard::PluginDescriptor LOOPYARD_PLUGIN_SYMBOL = \
          __VA_ARGS__;                                                                                             \
  LOOPYARD_LIST_PLUGIN

/// Each takes the plugin's name and its class. Write one of them once, outside any namespace.
#define LOOPYARD_CHOOSER_PLUGIN(name, ...) LOOPYARD_EXPORT_PLUGIN(::loopyard::describe_chooser<__VA_ARGS__>(name))
#define LOOPYARD_TRANSPORT_PLUGIN(name, ...) LOOPYARD_EXPORT_PLUGIN(::loopyard::describe_transport<__VA_ARGS__>(name))
