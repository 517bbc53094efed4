#include <array>
#include <chrono>
#include <functional>
#include <iterator>
#include <vector>

#include <boost/nowide/utf/convert.hpp>
#include <fmt/format.h>

#include <loopyard/admin.hpp>
#include <loopyard/version.hpp>

namespace loopyard {
namespace {

/// One metric, read from each subject of a kind. A name that ends in `_total` is a counter's, and any other a gauge's.
template <class Subject>
struct Metric {
  std::string_view name;
  std::string_view help;
  double (*read)(const Subject&);
};

double figure(Duration time) { return std::chrono::duration<double>(time).count(); }
double figure(auto number) { return static_cast<double>(number); }

template <auto Member>
constexpr auto field = [](const auto& subject) { return figure(std::invoke(Member, subject)); };

constexpr auto one = [](const auto&) { return 1.0; };

constexpr auto engine_metrics = std::to_array<Metric<EngineLimits>>({
    {"max_queued_bytes", "The most that all channels together may hold; 0 is no limit.",
     field<&EngineLimits::max_queued_bytes>},
    {"max_blocked_seconds", "How long a loop may be blocked before it is reported; 0 is no limit.",
     field<&EngineLimits::max_blocked_time>},
});

constexpr auto build_metrics = std::to_array<Metric<std::string_view>>({
    {"info", "Always 1. Its label is the library's version.", one},
});

constexpr auto group_metrics = std::to_array<Metric<const EventLoopGroup*>>({
    {"info", "Always 1. Its labels are the plugins that the group runs on.", one},
});

constexpr auto loop_metrics = std::to_array<Metric<LoopStats>>({
    {"busy_ratio", "The share of the last 100 to 200 ms that the loop spent working.", field<&LoopStats::busy_ratio>},
    {"busy_seconds_total", "Time spent working.", field<&LoopStats::busy_time>},
    {"io_seconds_total", "Time spent on I/O and its handlers.", field<&LoopStats::io_time>},
    {"task_seconds_total", "Time spent on tasks and timers.", field<&LoopStats::task_time>},
    {"turns_total", "Turns of the loop.", field<&LoopStats::turns>},
    {"wake_ups_total", "Times that another thread had to wake the loop.", field<&LoopStats::wake_ups>},
    {"pending_tasks", "Tasks in the queue.", field<&LoopStats::pending_tasks>},
    {"queue_delay_seconds", "How long the latest sampled task waited, or has waited so far.",
     field<&LoopStats::queue_delay>},
    {"rejections_total", "Tasks that were refused.", field<&LoopStats::rejections>},
    {"timers", "Timers that are waiting.", field<&LoopStats::timers>},
    {"channels", "Open channels.", field<&LoopStats::channels>},
    {"read_bytes_total", "Bytes read from sockets.", field<&LoopStats::bytes_read>},
    {"written_bytes_total", "Bytes written to sockets.", field<&LoopStats::bytes_written>},
    {"queued_bytes", "Output that is not sent yet, and large messages that have arrived in part.",
     field<&LoopStats::queued_bytes>},
    {"evictions_total", "Channels aborted for the engine's limit on queued bytes.", field<&LoopStats::evictions>},
    {"blocked_seconds", "The length of the present turn once that is past the limit, and otherwise 0.",
     field<&LoopStats::blocked_for>},
    {"stalls_total", "Times that the watchdog found the loop blocked.", field<&LoopStats::stalls>},
    {"hand_overs_total", "Times that the loop replaced its transport, by swap or rebuild.",
     field<&LoopStats::hand_overs>},
});

constexpr auto server_metrics = std::to_array<Metric<Server>>({
    {"listening", "1 until the server has closed.",
     [](const Server& server) { return figure(!server.close_future().is_done()); }},
    {"connections", "Open connections that the server accepted.", field<&Server::connections>},
    {"max_connections", "The server stops accepting at this many; 0 is no limit.", field<&Server::max_connections>},
});

/// As in `{group="workers",loop="workers-1"}`. Prometheus drops a whole scrape for one byte that is not UTF-8, so
/// those are replaced.
std::string labels(std::initializer_list<std::pair<std::string_view, std::string_view>> pairs) {
  std::string text;
  for (const auto& [name, value] : pairs) {
    text.append(text.empty() ? "{" : ",").append(name).append("=\"");
    for (const char letter : boost::nowide::utf::convert_string<char>(value.data(), value.data() + value.size())) {
      if (letter == '\\' || letter == '"' || letter == '\n') text += '\\';
      text += letter == '\n' ? 'n' : letter;
    }
    text += '"';
  }
  return text + '}';
}

/// Subjects of one kind, each with its labels.
template <class Subject>
using Rows = std::vector<std::pair<std::string, Subject>>;

template <class Subject, std::size_t Count>
void append(std::string& text, std::string_view kind, const std::array<Metric<Subject>, Count>& metrics,
            const Rows<Subject>& rows) {
  if (rows.empty()) return;
  const auto out = std::back_inserter(text);
  for (const Metric<Subject>& metric : metrics) {
    const std::string name = fmt::format("loopyard_{}_{}", kind, metric.name);
    fmt::format_to(out, "# HELP {0} {1}\n# TYPE {0} {2}\n", name, metric.help,
                   name.ends_with("_total") ? "counter" : "gauge");
    for (const auto& row : rows) fmt::format_to(out, "{}{} {}\n", name, row.first, metric.read(row.second));
  }
}

}  // namespace

std::string prometheus_text(const Engine& engine, const NamedServers& servers) {
  Rows<const EventLoopGroup*> groups;
  Rows<LoopStats> loops;
  for (const EventLoopGroup* group : engine.groups()) {
    groups.emplace_back(
        labels({{"group", group->name()}, {"transport", group->transport_name()}, {"chooser", group->chooser_name()}}),
        group);
    for (const EventLoop& loop : *group) {
      loops.emplace_back(labels({{"group", group->name()}, {"loop", loop.name()}}), loop.stats());
    }
  }
  Rows<Server> listeners;
  for (const auto& [name, server] : servers) {
    listeners.emplace_back(labels({{"server", name}, {"address", server.local_address().to_string()}}), server);
  }

  std::string text;
  append(text, "build", build_metrics, {{labels({{"version", version()}}), version()}});
  append(text, "engine", engine_metrics, {{"", engine.limits()}});
  append(text, "group", group_metrics, groups);
  append(text, "loop", loop_metrics, loops);
  append(text, "server", server_metrics, listeners);
  return text;
}

}  // namespace loopyard
