// How a plugin's file becomes code in this process.

#include <dlfcn.h>

#include <algorithm>
#include <mutex>
#include <vector>

#define BOOST_DLL_USE_STD_FS
#include <boost/dll/shared_library.hpp>
#include <fmt/format.h>

#include <loopyard/error.hpp>

#include "loader/plugin.hpp"
#include "loader/private_copy.hpp"

namespace loopyard::host {
namespace {

/// The system's loader has a lock of its own. ThreadSanitizer cannot see that one, so it is shown this.
[[nodiscard]] std::unique_lock<std::mutex> lock_loader() {
#ifdef __SANITIZE_THREAD__
  static std::mutex mutex;
  return std::unique_lock(mutex);
#else
  return {};
#endif
}

/// The copy's name stays taken until the library has gone.
struct Mapping {
  ~Mapping() {
    const auto listener = log.lock();
    {
      const auto lock = lock_loader();
      library.unload();
      if (!listener || !copy->is_loaded()) return;
    }
    listener->write(LogLevel::warning,
                    fmt::format("{} stays in memory after its last use; build it with loopyard_add_plugin, and give it "
                                "no thread_local that has a destructor",
                                file.string()));
  }

  std::filesystem::path file;
  std::weak_ptr<Log> log;
  std::unique_ptr<PrivateCopy> copy;
  boost::dll::shared_library library;
};

/// The plugins that may never be unloaded. Every engine uses the one copy, or each would leak another.
class Residents {
 public:
  static Residents& instance() {
    static auto* const residents = new Residents;  // Their threads may outlive static destructors.
    return *residents;
  }

  std::shared_ptr<const Plugin> find(const Image& image) {
    const std::lock_guard lock(mutex_);
    const auto found = std::ranges::find_if(plugins_, [&](const auto& plugin) { return plugin->is_from(image); });
    return found == plugins_.end() ? nullptr : *found;
  }

  void add(std::shared_ptr<const Plugin> plugin) {
    const std::lock_guard lock(mutex_);
    plugins_.push_back(std::move(plugin));
  }

 private:
  std::mutex mutex_;
  std::vector<std::shared_ptr<const Plugin>> plugins_;
};

Dl_info library_at(const void* address) {
  Dl_info library{};
  return address != nullptr && ::dladdr(address, &library) != 0 ? library : Dl_info{};
}

/// The system's own words, without Boost's around them or the name of a copy that the user never made.
std::string loader_message(std::string message, const std::string& copy) {
  if (const auto start = message.find(": ", message.find("(dlerror")); start != std::string::npos) {
    message = message.substr(0, message.rfind("): ")).substr(start + 2);
  }
  if (message.starts_with(copy + ": ")) message.erase(0, copy.size() + 2);
  return message;
}

std::shared_ptr<Mapping> map(const Image& image) {
  namespace mode = boost::dll::load_mode;
  auto mapping = std::make_shared<Mapping>();
  mapping->copy = PrivateCopy::of(image);
  try {
    const auto lock = lock_loader();
    mapping->library.load(mapping->copy->path(), mode::rtld_now | mode::rtld_local);
  } catch (const std::system_error& error) {
    throw Error(fmt::format("{} cannot be loaded: {}. Install what it links to, or rebuild it here",
                            image.file.string(), loader_message(error.what(), mapping->copy->path())));
  }
  mapping->copy->remove_from_disk();
  return mapping;
}

}  // namespace

std::shared_ptr<const Plugin> Plugin::load(const Image& image, const std::shared_ptr<Log>& log) {
  if (auto resident = Residents::instance().find(image)) return resident;

  const auto mapping = map(image);
  if (!mapping->library.has(descriptor_symbol)) {
    throw Error(fmt::format("{} is not a plugin: it does not export {}. Build it with loopyard_add_plugin",
                            image.file.string(), descriptor_symbol));
  }
  const auto& descriptor = mapping->library.get<const PluginDescriptor>(descriptor_symbol);
  auto plugin = std::make_shared<Plugin>(descriptor, image.file);
  plugin->digest_ = image.digest;
  plugin->mapping_ = mapping;
  mapping->file = image.file;
  mapping->log = log;

  const Dl_info kept = library_at(descriptor.never_unload());
  if (kept.dli_fbase == library_at(&descriptor).dli_fbase) {
    Residents::instance().add(plugin);
  } else if (kept.dli_fname != nullptr) {
    if (void* const dependency = ::dlopen(kept.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_NODELETE)) {
      ::dlclose(dependency);
    }
  }
  return plugin;
}

}  // namespace loopyard::host
