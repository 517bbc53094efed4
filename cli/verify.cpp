#include <functional>
#include <map>
#include <string>
#include <vector>

#include <loopyard/contract.hpp>
#include <loopyard/engine.hpp>
#include <loopyard/group_host.hpp>

#include "commands.hpp"
#include "isolated.hpp"
#include "output.hpp"

namespace loopyard::cli {
namespace {

using contract::Outcome;
using contract::Verdict;

/// The plugin under test, as its file's name describes it.
struct Subject {
  PluginKind kind;
  PluginChoice choice;
  std::filesystem::path folder;
};

struct Step {
  std::string_view name;
  std::function<Verdict(PluginSource& plugins)> run;
};

Subject identify(const std::filesystem::path& file, const std::string& options) {
  if (!std::filesystem::exists(file)) throw Error(fmt::format("there is no file {}", file.string()));
  const std::string stem = file.stem();
  for (const PluginKind kind : {PluginKind::transport, PluginKind::chooser}) {
    const std::string prefix = fmt::format("{}-", to_string(kind));
    if (!stem.starts_with(prefix) || stem == prefix || file.extension() != ".so") continue;
    return {kind, {stem.substr(prefix.size()), options}, std::filesystem::absolute(file).parent_path()};
  }
  throw Error(
      fmt::format("{} is not a plugin: a plugin is called transport-NAME.so or chooser-NAME.so", file.string()));
}

/// A chooser may refuse some numbers of loops, and is at fault only if it takes none.
void make_some_chooser(PluginSource& plugins, const PluginChoice& choice) {
  constexpr std::size_t most_loops = 16;
  for (std::size_t loops = 1;; ++loops) {
    try {
      return static_cast<void>(plugins.chooser(choice, loops));
    } catch (const Error&) {
      if (loops == most_loops) throw;
    }
  }
}

/// The first step only makes an instance. The rest are the contract's.
std::vector<Step> steps_for(const Subject& subject) {
  const PluginChoice& choice = subject.choice;
  std::vector<Step> steps{{"loads", [&](PluginSource& plugins) {
                             if (subject.kind == PluginKind::chooser) make_some_chooser(plugins, choice);
                             if (subject.kind == PluginKind::transport) static_cast<void>(plugins.transport(choice));
                             return Verdict{};
                           }}};
  if (subject.kind == PluginKind::transport) {
    for (const contract::TransportCheck& check : contract::transport_checks()) {
      steps.push_back({check.name, [&](PluginSource& plugins) { return check.run(*plugins.transport(choice)); }});
    }
    return steps;
  }
  for (const contract::ChooserCheck& check : contract::chooser_checks()) {
    steps.push_back({check.name, [&](PluginSource& plugins) {
                       return check.run([&](std::size_t loops) { return plugins.chooser(choice, loops); });
                     }});
  }
  return steps;
}

Verdict run_step(const Subject& subject, const Step& step) {
  const Engine engine({.plugin_paths = {subject.folder}});
  return step.run(engine.plugin_source());
}

const char* label(Outcome outcome) {
  if (outcome == Outcome::passed) return "pass";
  return outcome == Outcome::failed ? "FAIL" : "skip";
}

}  // namespace

int verify(const std::filesystem::path& plugin_file, const std::string& options, std::chrono::seconds deadline) {
  const Subject subject = identify(plugin_file, options);
  const std::vector<Step> steps = steps_for(subject);
  std::map<Outcome, std::size_t> count;
  for (const Step& step : steps) {
    const IsolatedResult result = run_isolated([&] { return run_step(subject, step); }, deadline);
    const Verdict& verdict = result.verdict;
    ++count[verdict.outcome];
    say("{}  {}{}{}", label(verdict.outcome), step.name, verdict.reason.empty() ? "" : ": ", verdict.reason);
    // What does not load, or hangs, would most likely do the same in every other check.
    if (result.hung || (verdict.outcome == Outcome::failed && &step == &steps.front())) break;
  }
  const std::size_t unrun = steps.size() - count[Outcome::passed] - count[Outcome::failed] - count[Outcome::skipped];
  say("{} {}: {} passed, {} failed, {} skipped{}", to_string(subject.kind), subject.choice.name, count[Outcome::passed],
      count[Outcome::failed], count[Outcome::skipped], unrun > 0 ? fmt::format(", {} not run", unrun) : "");
  return count[Outcome::failed] == 0 ? 0 : 1;
}

}  // namespace loopyard::cli
