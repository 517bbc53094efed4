// Swaps the transport of one loop under many live connections, and reports the longest that the loop was held up.
// With --chart, also draws the clients' latency across one swap.

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <deque>
#include <fstream>
#include <span>
#include <thread>

#include <fmt/format.h>

#include <loopyard/loopyard.hpp>

#include "live/client.hpp"

namespace bench {
namespace {

using namespace std::chrono_literals;

struct Sample {
  Clock::time_point sent;
  Clock::duration took;
};

/// Shared with the clients, who are a process of their own so that each side has its own limit on descriptors.
struct Shared {
  std::atomic<std::uint16_t> port;
  std::atomic<bool> stop;
  std::atomic<std::size_t> count;
  std::array<Sample, 1 << 22> samples;
};

struct Echo final : loopyard::Handler<loopyard::ByteView> {
  void on_read(Context& context, loopyard::ByteView data) override { context.write(data); }
};

/// One turn of the loop. It takes longer than it works if the system has run something else meanwhile.
struct Turn {
  Clock::duration took{};
  Clock::duration worked{};

  auto operator<=>(const Turn&) const = default;
};

Clock::duration thread_cpu_time() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

void pin_to(std::size_t cpu) {
  cpu_set_t only{};
  CPU_SET(cpu, &only);
  checked(sched_setaffinity(0, sizeof only, &only), "pinning");
}

/// Goes round all the connections, with a few requests in flight.
void run_clients(Shared& shared, std::size_t connections) {
  pin_to(1);
  while (shared.port == 0) std::this_thread::yield();
  std::deque<NumberedClient> clients;
  while (clients.size() < connections) {
    clients.emplace_back(fmt::format("127.0.0.1:{}", shared.port.load()), clients.size() << 32).round_trip();
  }
  constexpr std::size_t in_flight = 16;
  for (std::size_t first = 0; !shared.stop && shared.count < shared.samples.size(); first += in_flight) {
    const Clock::time_point sent = Clock::now();
    for (std::size_t index = first; index < first + in_flight; ++index) clients[index % connections].send_next();
    for (std::size_t index = first; index < first + in_flight; ++index) clients[index % connections].receive_next();
    shared.samples[shared.count] = {sent, Clock::now() - sent};
    ++shared.count;
  }
  for (NumberedClient& client : clients) client.round_trip();
}

void draw(const std::string& file, std::span<const Sample> samples, Clock::time_point start, Clock::time_point end,
          const std::string& title) {
  const Clock::time_point from = start - (end - start);
  const double span = Milliseconds(3 * (end - start)).count();
  const auto x = [&](Clock::time_point time) { return 60 + 720 * Milliseconds(time - from).count() / span; };
  const auto y = [](double milliseconds) { return 240 - 40 * std::min(milliseconds, 5.0); };

  std::ofstream out(file);
  out << R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 800 280" font-family="sans-serif" font-size="13">)"
      << R"(<rect width="800" height="280" fill="white"/>)" << fmt::format(R"(<text x="60" y="22">{}</text>)", title)
      << fmt::format(R"(<rect x="{:.0f}" y="40" width="240" height="200" fill="#fdf0d5"/>)", x(start))
      << fmt::format(R"(<text x="420" y="262" text-anchor="middle">the swap: {:.0f} ms</text>)", span / 3) << '\n';
  for (int line = 0; line <= 5; ++line) {
    out << fmt::format(R"(<path d="M60 {0}H780" stroke="#ccc"/><text x="52" y="{1}" text-anchor="end">{2} ms</text>)",
                       y(line), y(line) + 4, line)
        << '\n';
  }
  out << R"(<polyline fill="none" stroke="#1d5fa7" points=")";
  for (const Sample& sample : samples) {
    if (x(sample.sent) < 60 || x(sample.sent) > 780) continue;
    out << fmt::format("{:.1f},{:.1f} ", x(sample.sent), y(Milliseconds(sample.took).count()));
  }
  out << "\"/></svg>\n";
}

void measure(Shared& shared, const CommandLine& line, std::size_t connections) {
  const std::array names{line.first(), line.second()};
  loopyard::Engine engine;
  loopyard::EventLoopGroup& group = engine.add_group("server", {.threads = 1, .transport = names[0], .cpus = {0}});
  const auto echo = [](loopyard::Pipeline& pipeline) { pipeline.emplace_back<Echo>(); };
  shared.port = loopyard::ServerBootstrap(group).child_pipeline(echo).bind("127.0.0.1:0").get().local_address().port;
  while (shared.count == 0) std::this_thread::sleep_for(10ms);

  // A timer that is always about to be due runs once a turn, so its longest gap is the longest turn.
  Clock::time_point last_tick = Clock::now();
  Clock::duration last_cpu_time = group.submit(thread_cpu_time).get();
  Turn longest;
  const auto probe = group.schedule_with_fixed_delay(
      [&] {
        const Clock::time_point now = Clock::now();
        const Clock::duration cpu_time = thread_cpu_time();
        longest =
            std::max(longest, {now - std::exchange(last_tick, now), cpu_time - std::exchange(last_cpu_time, cpu_time)});
      },
      0us, 20us);
  const auto take_longest = [&] { return group.submit([&] { return std::exchange(longest, {}); }).get(); };

  constexpr std::size_t rounds = 9;
  std::array<std::vector<double>, 2> took;
  std::array<std::vector<Turn>, 2> stalls;
  for (std::size_t round = 0; round < 2 * rounds; ++round) {
    const std::size_t way = round % 2;
    take_longest();
    const Clock::time_point start = Clock::now();
    group.swap_transport(names[1 - way]).get();
    const Clock::time_point end = Clock::now();
    took[way].push_back(Milliseconds(end - start).count());
    stalls[way].push_back(take_longest());
    std::this_thread::sleep_for(end - start + 50ms);
    if (const std::string chart = line.option("--chart"); round == 2 && !chart.empty()) {
      draw(chart, std::span(shared.samples).first(shared.count), start, end,
           fmt::format("Round trip of 16 requests while {} connections go from {} to {}", connections, names[0],
                       names[1]));
    }
  }
  probe.cancel();
  shared.stop = true;
  int status = 0;
  if (wait(&status) < 0 || status != 0) throw std::runtime_error("the clients failed");

  for (const std::size_t way : {0U, 1U}) {
    std::ranges::sort(took[way]);
    std::ranges::sort(stalls[way]);
    fmt::print("| {} to {} | {:.0f} | {:.2f} | {:.2f} | {:.2f} |\n", names[way], names[1 - way], took[way][rounds / 2],
               Milliseconds(stalls[way][rounds / 2].took).count(), Milliseconds(stalls[way].back().took).count(),
               Milliseconds(stalls[way].back().worked).count());
  }
}

void run(int argc, char** argv) {
  const CommandLine line(argc, argv, "FROM TO [--connections N] [--chart FILE.svg]", {"--connections", "--chart"});
  const auto connections = parse_number<std::size_t>(line.option("--connections", "10000"));
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);

  void* const memory = mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  Shared& shared = *static_cast<Shared*>(memory);
  const pid_t clients = checked(fork(), "fork");
  if (clients == 0) {
    const int status = exit_status_of([&] { run_clients(shared, connections); });
    if (status != 0) kill(getppid(), SIGTERM);
    _exit(status);
  }
  try {
    measure(shared, line, connections);
  } catch (...) {
    kill(clients, SIGKILL);
    throw;
  }
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  return bench::exit_status_of([&] { bench::run(argc, argv); });
}
