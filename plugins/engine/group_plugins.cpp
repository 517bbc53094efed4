#include "engine/group_plugins.hpp"

#include "manifest/json.hpp"

namespace loopyard::host {

GroupPlugins::GroupPlugins(std::shared_ptr<Registry> registry, std::shared_ptr<Log> log)
    : registry_(std::move(registry)), log_(std::move(log)) {}

std::shared_ptr<TransportProvider> GroupPlugins::transport(const PluginChoice& choice) {
  return registry_->provider(choice);
}

std::shared_ptr<Chooser> GroupPlugins::chooser(const PluginChoice& choice, std::size_t loop_count) {
  const MadeChooser made = prepare(choice, loop_count);
  remember(made);
  return made.instance;
}

MadeChooser GroupPlugins::prepare(const PluginChoice& choice, std::size_t loop_count) {
  PluginChoice wanted(choice.name.empty() ? default_chooser(loop_count) : choice.name, canonical_options(choice));
  auto code = registry_->find(PluginKind::chooser, wanted.name);
  auto instance = code->make_chooser(wanted.options, loop_count, log_);
  return {std::move(wanted), std::move(code), std::move(instance)};
}

bool GroupPlugins::is_running(const MadeChooser& chooser) {
  const std::lock_guard lock(mutex_);
  return running_choice_ == chooser.choice && running_code_.lock() == chooser.code;
}

void GroupPlugins::install(EventLoopGroup& group, const MadeChooser& chooser) {
  install_chooser(group, chooser.choice.name, chooser.instance);
  remember(chooser);
}

void GroupPlugins::remember(const MadeChooser& chooser) {
  const std::lock_guard lock(mutex_);
  running_choice_ = chooser.choice;
  running_code_ = chooser.code;
}

}  // namespace loopyard::host
