#include <chrono>
#include <limits>

#include <fmt/format.h>

#include "manifest/entries.hpp"

namespace loopyard::host {
namespace {

constexpr int most_threads = 4096;
constexpr int highest_cpu = 65535;

/// Plugins and policies are all written as a name, or as `{"name": ..., "options": {...}}`.
struct Named {
  explicit Named(const Node& node) : name(node) {
    if (node.is(Json::Type::string)) return;
    if (!node.is(Json::Type::object)) node.must_be(R"(a name, or {"name": ..., "options": {...}})");
    node.allow_keys({"name", "options"});
    const auto given = node.find("name");
    if (!given) node.fail(R"(needs a "name")");
    name = *given;
    options = node.find("options");
  }

  void allow_options(const Names& keys) const {
    if (options) options->allow_keys(keys);
  }

  [[nodiscard]] int option(std::string_view key, int fallback, int min, int max) const {
    if (options) options->read(key, fallback, min, max);
    return fallback;
  }

  Node name;
  std::optional<Node> options;
};

PluginChoice read_plugin(const Node& node) {
  const Named plugin(node);
  return {plugin.name.text("a plugin's name"), plugin.options ? plugin.options->object_text() : "{}"};
}

TransportChoice read_transport(const Node& node) {
  const std::vector<Node> candidates = node.is(Json::Type::array) ? node.elements() : std::vector{node};
  if (candidates.empty()) node.must_be("a transport, or a list of at least one");
  TransportChoice choice;
  for (const Node& candidate : candidates) {
    choice.candidates.push_back(read_plugin(candidate));
    if (choice.candidates.back().name != no_transport) continue;
    if (candidates.size() > 1) candidate.fail(R"(is "none", which must stand alone)");
    Named(candidate).allow_options({});
  }
  return choice;
}

void read_select_strategy(const Node& node, GroupEntry& group) {
  const Named strategy(node);
  group.select_strategy = strategy.name.one_of({"block", "busy_wait", "adaptive"});
  if (group.select_strategy != "adaptive") {
    strategy.allow_options({});
    group.options.select_strategy = SelectStrategy(std::string_view(group.select_strategy));
    return;
  }
  strategy.allow_options({"spin_us"});
  const int spin = strategy.option("spin_us", 50, 1, 1'000'000);
  group.options.select_strategy = SelectStrategy::adaptive(std::chrono::microseconds(spin));
  group.select_strategy += fmt::format(" (spin {} us)", spin);
}

void read_rejection_handler(const Node& node, GroupEntry& group) {
  const Named handler(node);
  group.rejection_handler = handler.name.one_of({"reject", "backoff"});
  if (group.rejection_handler != "backoff") return handler.allow_options({});
  handler.allow_options({"retries", "pause_ms"});
  const int retries = handler.option("retries", 10, 1, 1'000'000);
  const int pause = handler.option("pause_ms", 1, 1, 60'000);
  group.options.rejection_handler = backoff(retries, std::chrono::milliseconds(pause));
  group.rejection_handler += fmt::format(" ({} retries, {} ms apart)", retries, pause);
}

}  // namespace

GroupEntry read_group(const Node& node) {
  node.allow_keys({"threads", "transport", "chooser", "io_ratio", "select_strategy", "max_pending_tasks",
                   "rejection_handler", "rebuild_threshold", "cpus"});
  GroupEntry group{.name = node.json().key, .place = node.place()};
  if (group.name.empty() || has_control_character(group.name)) node.fail("needs a name that can be printed");

  GroupOptions& options = group.options;
  node.read("threads", options.threads, 0, most_threads);
  node.read("io_ratio", options.io_ratio, 1, 100);
  node.read("max_pending_tasks", options.max_pending_tasks, 1, unbounded_tasks);
  node.read("rebuild_threshold", options.rebuild_threshold, 0, std::numeric_limits<int>::max());
  if (const auto transport = node.find("transport")) options.transport = read_transport(*transport);
  if (const auto chooser = node.find("chooser")) options.chooser = read_plugin(*chooser);
  if (const auto strategy = node.find("select_strategy")) read_select_strategy(*strategy, group);
  if (const auto handler = node.find("rejection_handler")) read_rejection_handler(*handler, group);
  if (const auto cpus = node.find("cpus")) {
    for (const Node& cpu : cpus->elements()) options.cpus.push_back(cpu.integer(0, highest_cpu));
  }
  if (!group.has_transport() && options.threads == 0) {
    node.fail(R"(has no transport, so it needs "threads": 1 or more)");
  }
  return group;
}

}  // namespace loopyard::host
