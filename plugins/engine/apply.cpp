#include <algorithm>
#include <stdexcept>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "engine/state.hpp"
#include "wording.hpp"

namespace loopyard {
namespace {

using host::Member;
using host::Names;

/// Runs `step`, and says where in the manifest it went wrong if it does.
template <class Step>
auto at(const std::string& place, Step step) {
  try {
    return step();
  } catch (const Error& error) {
    throw Error(fmt::format("{}: {}", place, error.what()), error.code());
  } catch (const std::invalid_argument& error) {
    throw Error(fmt::format("{}: {}", place, error.what()));
  }
}

const GroupEntry* find_group(const Manifest& manifest, const std::string& name) {
  const auto found = std::ranges::find(manifest.groups, name, &GroupEntry::name);
  return found == manifest.groups.end() ? nullptr : &*found;
}

void add_fixed_differences(const GroupEntry& before, const GroupEntry& after, Names& found) {
  const auto compare = [&](std::string_view key, auto value_of) {
    if (value_of(before) == value_of(after)) return;
    found.push_back(fmt::format("groups.{}.{} ({} to {})", after.name, key, value_of(before), value_of(after)));
  };
  using Entry = const GroupEntry&;
  if (before.options.threads != after.options.threads) {
    compare("threads", [](Entry group) { return checked_loop_count(group.options); });
  }
  compare("transport", [](Entry group) { return std::string_view(group.has_transport() ? "some" : no_transport); });
  compare("max_pending_tasks", [](Entry group) { return group.options.max_pending_tasks; });
  compare("rejection_handler", [](Entry group) { return group.rejection_handler; });
  compare("rebuild_threshold", [](Entry group) { return group.options.rebuild_threshold; });
  compare("cpus", [](Entry group) { return fmt::format("[{}]", fmt::join(group.options.cpus, ", ")); });
}

void refuse_what_needs_a_restart(const Manifest& before, const Manifest& after) {
  Names found;
  for (const GroupEntry& group : before.groups) {
    if (find_group(after, group.name) == nullptr) found.push_back(fmt::format("groups.{} (removed)", group.name));
  }
  for (const GroupEntry& group : after.groups) {
    if (const GroupEntry* running = find_group(before, group.name)) {
      add_fixed_differences(*running, group, found);
    } else {
      found.push_back(fmt::format("groups.{} (added)", group.name));
    }
  }
  for (std::size_t i = 0; i < std::max(before.servers.size(), after.servers.size()); ++i) {
    if (i >= before.servers.size() || i >= after.servers.size()) {
      found.push_back(fmt::format("servers[{}] ({})", i, i < after.servers.size() ? "added" : "removed"));
      continue;
    }
    for (const std::string& key : before.servers[i].differences_from(after.servers[i])) {
      found.push_back(fmt::format("servers[{}].{}", i, key));
    }
  }
  if (before.admin.has_value() != after.admin.has_value()) {
    found.emplace_back(after.admin ? "admin (added)" : "admin (removed)");
  } else if (after.admin && before.admin->listen != after.admin->listen) {
    found.emplace_back("admin.listen");
  }
  if (found.empty()) return;
  throw Error(fmt::format("{}: changing {} needs a restart", after.source, host::listed(found)));
}

/// All that one group needs for a manifest, made before anything is touched.
struct Plan {
  Plan(Member running, const GroupEntry& wanted) : member(std::move(running)), entry(wanted) {
    if (member.group->is_shutting_down()) throw Error("the group is shutting down");
    static_cast<void>(checked_loop_count(entry.options));
    chooser = member.plugins->prepare(entry.options.chooser, member.group->size());
    if (entry.has_transport()) new_provider = first_provider();
  }

  /// Only a strict choice fails here. The swap goes through a list again, and says what it passes over.
  [[nodiscard]] std::shared_ptr<TransportProvider> first_provider() const {
    const std::vector<PluginChoice>& candidates = entry.options.transport.candidates;
    if (candidates.size() <= 1) return member.plugins->transport(candidates.empty() ? PluginChoice() : candidates[0]);
    for (const PluginChoice& candidate : candidates) {
      try {
        return member.plugins->transport(candidate);
      } catch (const Error&) {
        continue;
      }
    }
    return nullptr;
  }

  [[nodiscard]] bool needs_swap() const { return new_provider != old_provider; }

  /// What follows the swap, none of which can fail.
  void finish(const GroupEntry& before, Names& changes) const {
    EventLoopGroup& group = *member.group;
    const auto note = [&](std::string_view key, const std::string& from, const std::string& to) {
      changes.push_back(from == to ? fmt::format("{}: {} {} reloaded", entry.name, key, to)
                                   : fmt::format("{}: {} {} -> {}", entry.name, key, from, to));
    };
    if (provider_of(group) != old_provider) note("transport", old_transport, group.transport_name());
    if (!member.plugins->is_running(chooser)) {
      note("chooser", group.chooser_name(), chooser.choice.name);
      member.plugins->install(group, chooser);
    }
    const int ratio = entry.options.io_ratio;
    if (group[0].io_ratio() != ratio) note("io_ratio", std::to_string(group[0].io_ratio()), std::to_string(ratio));
    group.set_io_ratio(ratio);
    if (before.select_strategy != entry.select_strategy) {
      note("select_strategy", before.select_strategy, entry.select_strategy);
    }
    group.set_select_strategy(entry.options.select_strategy);
  }

  Member member;
  const GroupEntry& entry;
  std::string old_transport = member.group->transport_name();
  std::shared_ptr<TransportProvider> old_provider = provider_of(*member.group);
  std::shared_ptr<TransportProvider> new_provider;
  host::MadeChooser chooser;
};

/// A limit that the manifest stops naming goes back to the program's. One that it never named is left alone.
template <class Value>
Value limit_after(Value now, std::optional<Value> named_before, std::optional<Value> named, Value programs) {
  return named.value_or(named_before ? programs : now);
}

std::string_view why_no_folder(const std::filesystem::path& path) {
  if (std::error_code absent; std::filesystem::exists(path, absent)) return "is a file; name its folder";
  // JSON takes the backslash of "out\release" as an escape.
  const bool has_backslash = path.native().find_first_of("\\\b\f\n\r\t") != std::string::npos;
  return has_backslash ? "is no folder; separate its parts with /" : "is no folder";
}

}  // namespace

void Engine::State::change_limits(const LimitsEntry& wanted, Names& changes) const {
  const LimitsEntry before = manifest ? manifest->limits : LimitsEntry();
  const EngineLimits from = shared_host.limits();
  const EngineLimits to{
      limit_after(from.max_queued_bytes, before.max_queued_bytes, wanted.max_queued_bytes, own_limits.max_queued_bytes),
      limit_after(from.max_blocked_time, before.max_blocked_time, wanted.max_blocked_time,
                  own_limits.max_blocked_time)};
  if (to == from) return;
  shared_host.set_limits(to);
  const auto note = [&](std::string_view key, auto old_value, auto new_value) {
    if (old_value != new_value) changes.push_back(fmt::format("limits: {} {} -> {}", key, old_value, new_value));
  };
  constexpr std::chrono::milliseconds unit(1);
  note("max_queued_bytes", from.max_queued_bytes, to.max_queued_bytes);
  note("max_blocked_time_ms", from.max_blocked_time / unit, to.max_blocked_time / unit);
}

Names Engine::State::start_groups(const Manifest& first) {
  std::vector<Member> started;
  Names changes;
  for (const GroupEntry& entry : first.groups) {
    started.push_back(at(entry.place, [&] { return start(entry.name, entry.options); }));
    changes.push_back(fmt::format("{}: started", entry.name));
  }
  adopt(started);
  return changes;
}

Names Engine::State::change_groups(const Manifest& edited) {
  refuse_what_needs_a_restart(*manifest, edited);
  std::vector<Plan> plans;
  std::vector<TransportSwap> swaps;
  for (const GroupEntry& entry : edited.groups) {
    const Plan& plan = plans.emplace_back(at(entry.place, [&] { return Plan(member(entry.name), entry); }));
    if (plan.needs_swap()) swaps.push_back({plan.member.group.get(), entry.options.transport});
  }
  const Future<void> swapped = swap_transports(std::move(swaps));
  at(edited.source, [&] { swapped.get(); });

  Names changes;
  for (const Plan& plan : plans) plan.finish(*find_group(*manifest, plan.entry.name), changes);
  if (manifest->plugin_paths != edited.plugin_paths) {
    changes.push_back("plugin_paths: " + host::describe(edited.plugin_paths));
  }
  if (manifest->sections != edited.sections) changes.emplace_back("the program's sections changed");
  return changes;
}

Names Engine::apply(const Manifest& manifest) {
  for (const EventLoopGroup* group : groups()) {
    if (!group->in_event_loop()) continue;
    throw BlockingOperation("Engine::apply waits for the engine's loops, so call it on a thread that is none of them");
  }
  const std::lock_guard one_at_a_time(state_->apply_mutex);
  for (const auto& folder : manifest.plugin_paths) {
    if (std::error_code absent; std::filesystem::is_directory(folder, absent)) continue;
    log().write(LogLevel::warning, fmt::format("{}: plugin_paths has {:?}, which {}", manifest.source, folder.string(),
                                               why_no_folder(folder)));
  }
  host::Folders previous = state_->registry->search_first(manifest.plugin_paths);
  try {
    Names changes = state_->manifest ? state_->change_groups(manifest) : state_->start_groups(manifest);
    state_->change_limits(manifest.limits, changes);
    const std::lock_guard lock(state_->mutex);
    state_->manifest = manifest;
    return changes;
  } catch (...) {
    state_->registry->search_first(std::move(previous));
    throw;
  }
}

Names Engine::apply(const std::filesystem::path& file) { return apply(Manifest::from_file(file, state_->sections)); }

nlohmann::json Engine::section(std::string_view key) const {
  if (std::ranges::find(state_->sections, key) == state_->sections.end()) {
    throw Error(fmt::format("the program has not claimed the section {}{}; add it to EngineOptions::sections",
                            host::quote(key), host::did_you_mean(key, state_->sections)));
  }
  const std::lock_guard lock(state_->mutex);
  const bool is_given = state_->manifest && state_->manifest->sections.contains(std::string(key));
  return nlohmann::json::parse(is_given ? state_->manifest->sections.at(std::string(key)) : "{}");
}

}  // namespace loopyard
