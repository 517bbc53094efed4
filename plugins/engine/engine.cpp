#include <algorithm>

#include <fmt/format.h>

#include <loopyard/combine.hpp>

#include "engine/state.hpp"
#include "wording.hpp"

namespace loopyard {
namespace {

using host::Member;

const std::string& name_of(const Member& member) { return member.group->name(); }

void require_unused(const std::string& name, const std::vector<Member>& members) {
  if (std::ranges::find(members, name, name_of) == members.end()) return;
  throw Error(fmt::format("the engine already has a group called {}; give this one another name", host::quote(name)));
}

/// A manual loop runs only while it is the one waited for, and the others may need it to run.
std::vector<Member> manual_first(std::vector<Member> members) {
  std::ranges::partition(members, [](const Member& member) { return member.manual != nullptr; });
  return members;
}

/// All stay alive until the last has ended, since their tasks may post to each other.
void drain(const std::vector<Member>& members) {
  for (const Member& member : members) member.group->shutdown_gracefully(Duration::zero());
  for (const Member& member : manual_first(members)) await_end(*member.group);
}

}  // namespace

Engine::State::State(EngineOptions options)
    : sections(std::move(options.sections)),
      log(std::make_shared<host::SinkLog>(std::move(options.log_sink), options.log_level)),
      registry(std::make_shared<host::Registry>(options.plugin_paths, log)),
      shared_host(std::make_shared<host::GroupPlugins>(registry, log), log),
      own_limits(options.limits) {
  shared_host.set_limits(own_limits);
}

Member Engine::State::start(const std::string& name, GroupOptions options, bool is_manual) {
  require_unused(name, members());
  Member started{.group = nullptr, .plugins = std::make_shared<host::GroupPlugins>(registry, log)};
  GroupHost own_host = shared_host;
  own_host.plugins = started.plugins;
  if (is_manual) {
    const auto loop = make_manual_loop(own_host, name, std::move(options));
    started.group = {loop, &loop->group()};
    started.manual = loop.get();
  } else {
    started.group = make_group(own_host, name, std::move(options));
  }
  return started;
}

void Engine::State::adopt(const std::vector<Member>& started) {
  const std::lock_guard lock(mutex);
  for (const Member& one : started) require_unused(name_of(one), all_members);
  all_members.insert(all_members.end(), started.begin(), started.end());
}

std::vector<Member> Engine::State::members() const {
  const std::lock_guard lock(mutex);
  return all_members;
}

Member Engine::State::member(std::string_view name) const {
  const std::lock_guard lock(mutex);
  if (const auto found = std::ranges::find(all_members, name, name_of); found != all_members.end()) return *found;
  host::Names names(all_members.size());
  std::ranges::transform(all_members, names.begin(), name_of);
  throw Error(fmt::format("there is no group called {}{}. The engine has {}", host::quote(name),
                          host::did_you_mean(name, names), host::listed(names)));
}

Engine::Engine() : Engine(EngineOptions{}) {}

Engine::Engine(EngineOptions options) : state_(std::make_unique<State>(std::move(options))) {}

Engine Engine::from_manifest(const std::filesystem::path& file, EngineOptions options) {
  Engine engine(std::move(options));
  engine.apply(file);
  return engine;
}

Engine Engine::from_json(std::string_view text, EngineOptions options) {
  Engine engine(std::move(options));
  engine.apply(Manifest::from_json(text, engine.state_->sections));
  return engine;
}

Engine::Engine(Engine&& other) noexcept = default;

Engine& Engine::operator=(Engine&& other) noexcept {
  Engine replaced(std::move(other));
  std::swap(state_, replaced.state_);
  return *this;
}

Engine::~Engine() {
  if (!state_) return;
  drain(state_->members());
  state_->all_members.clear();  // The last words of plugins still reach the sink.
  state_->log->drop_sink();
}

EventLoopGroup& Engine::add_group(const std::string& name, GroupOptions options) {
  const Member started = state_->start(name, std::move(options));
  state_->adopt({started});
  return *started.group;
}

ManualLoop& Engine::add_manual_loop(const std::string& name, GroupOptions options) {
  const Member started = state_->start(name, std::move(options), /*is_manual=*/true);
  state_->adopt({started});
  return *started.manual;
}

EventLoopGroup& Engine::group(std::string_view name) const { return *state_->member(name).group; }

std::vector<EventLoopGroup*> Engine::groups() const {
  const std::vector<Member> members = state_->members();
  std::vector<EventLoopGroup*> groups(members.size());
  std::ranges::transform(members, groups.begin(), [](const Member& member) { return member.group.get(); });
  return groups;
}

Future<void> Engine::shutdown_gracefully(Delay quiet, Delay timeout) {
  std::vector<Future<void>> endings;
  for (const Member& member : manual_first(state_->members())) {
    endings.push_back(member.group->shutdown_gracefully(quiet, timeout));
  }
  return shield(when_all(endings));
}

EngineLimits Engine::limits() const noexcept { return state_->shared_host.limits(); }
void Engine::set_limits(const EngineLimits& limits) { state_->shared_host.set_limits(limits); }

void Engine::add_plugin(const PluginDescriptor& descriptor) { state_->registry->add(descriptor); }

std::vector<PluginInfo> Engine::plugins() const { return state_->registry->survey(); }

PluginSource& Engine::plugin_source() const noexcept { return *state_->shared_host.plugins; }

Future<void> Engine::swap_transport(const TransportChoice& choice) {
  std::vector<TransportSwap> swaps;
  for (const Member& member : manual_first(state_->members())) {
    if (provider_of(*member.group) && !member.group->is_shutting_down()) swaps.push_back({member.group.get(), choice});
  }
  return swaps.empty() ? ready_future() : swap_transports(std::move(swaps));
}

Future<void> Engine::swap_chooser(const PluginChoice& choice) {
  std::vector<std::pair<Member, host::MadeChooser>> swaps;
  try {
    for (const Member& member : state_->members()) {
      if (member.group->is_shutting_down()) continue;
      swaps.emplace_back(member, member.plugins->prepare(choice, member.group->size()));
    }
  } catch (const Error&) {
    return failed_future(Failure::current());
  }
  for (const auto& swap : swaps) swap.first.plugins->install(*swap.first.group, swap.second);
  return ready_future();
}

Log& Engine::log() const noexcept { return *state_->log; }

}  // namespace loopyard
