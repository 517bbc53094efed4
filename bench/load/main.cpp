// The load generator: drives one server, checks every reply, and prints its figures as one line of JSON.

#include <ctime>
#include <fstream>
#include <set>
#include <string>
#include <thread>

#include "load/clients.hpp"

namespace bench {
namespace {

using Seconds = std::chrono::duration<double>;

double cpu_seconds(pid_t process) {
  // A running thread's time is brought up to date only at each tick, so let the server go to sleep first.
  std::this_thread::sleep_for(std::chrono::milliseconds(1));
  clockid_t clock{};
  check_status(-clock_getcpuclockid(process, &clock), "the server's CPU clock");
  timespec time{};
  checked(clock_gettime(clock, &time), "the server's CPU time");
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
}

double resident_bytes(pid_t process) {
  // Unlike statm, smaps_rollup is exact.
  std::ifstream file("/proc/" + std::to_string(process) + "/smaps_rollup");
  double kibibytes = 0;
  for (std::string word; file >> word;) {
    if (word == "Rss:" && file >> kibibytes) return kibibytes * 1024;
  }
  throw std::runtime_error("cannot read the server's resident size");
}

double percentile_us(std::span<Clock::duration> times, std::size_t per_mille) {
  const auto nth = times.begin() + static_cast<std::ptrdiff_t>(times.size() * per_mille / 1000);
  std::ranges::nth_element(times, nth);
  return Seconds(*nth).count() * 1e6;
}

void measure_idle(Clients& clients, std::size_t connections, pid_t server) {
  clients.add(100);  // The server's one-off costs are not a connection's.
  const double before = resident_bytes(server);
  clients.add(connections);
  std::printf("{\"bytes\": %f}\n", (resident_bytes(server) - before) / static_cast<double>(connections));
}

void measure_traffic(Clients& clients, Clock::duration duration, std::size_t messages_a_request, pid_t server) {
  clients.run(duration / 8);  // Warms the caches and grows the socket buffers.
  const double cpu_before = cpu_seconds(server);
  const Clock::time_point start = Clock::now();
  const std::span<Clock::duration> times = clients.run(duration);
  const double elapsed = Seconds(Clock::now() - start).count();
  const double cpu = cpu_seconds(server) - cpu_before;
  const auto messages = static_cast<double>(times.size() * messages_a_request);
  std::printf("{\"rate\": %f, \"cpu_rate\": %f, \"busy\": %f, \"p50\": %f, \"p99\": %f, \"p999\": %f}\n",
              messages / elapsed, messages / cpu, cpu / elapsed, percentile_us(times, 500), percentile_us(times, 990),
              percentile_us(times, 999));
}

void generate_load(int argc, char** argv) {
  const std::string usage =
      "echo|frames|lines|post|websocket|text|udp|churn|idle ADDRESS --server PID [--connections N] [--size BYTES] "
      "[--frames N] [--seconds S] [--wait spin|sleep] [--tls on|off], with numbers above 0";
  const CommandLine line(argc, argv, usage,
                         {"--server", "--connections", "--size", "--frames", "--seconds", "--wait", "--tls"});
  const std::string& mode = line.first();
  const std::string wait = line.option("--wait", "spin");
  const auto server = parse_number<pid_t>(line.option("--server", "0"));
  const auto connections = parse_number<std::size_t>(line.option("--connections", "1"));
  const auto size = parse_number<std::uint32_t>(line.option("--size", "64"));
  const auto frames = parse_number<std::size_t>(line.option("--frames", "1"));
  const Seconds seconds(parse_number<double>(line.option("--seconds", "1")));
  const std::set<std::string> modes{"echo", "frames", "lines", "post", "websocket", "text", "udp", "churn", "idle"};
  const bool positive = server > 0 && connections > 0 && size > 0 && frames > 0 && seconds.count() > 0;
  if (!modes.contains(mode) || !positive || (wait != "spin" && wait != "sleep"))
    throw std::invalid_argument("expected " + usage);

  const int type = mode == "udp" ? SOCK_DGRAM : SOCK_STREAM;
  Clients clients(Address(line.second()), Payloads(mode, size, frames),
                  {.socket_type = type,
                   .reconnect = mode == "churn",
                   .sleep = wait == "sleep",
                   .tls = line.option("--tls") == "on",
                   .upgrades = mode == "websocket" || mode == "text",
                   .skips_head = mode == "post"});
  if (mode == "idle") return measure_idle(clients, connections, server);
  clients.add(connections);
  measure_traffic(clients, std::chrono::duration_cast<Clock::duration>(seconds), frames, server);
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  return bench::exit_status_of([&] { bench::generate_load(argc, argv); });
}
