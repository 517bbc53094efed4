// How evenly work is shared: by each chooser as connections arrive, and by the rebalancer afterwards.

#include <poll.h>

#include <algorithm>
#include <atomic>
#include <deque>
#include <list>
#include <numeric>
#include <optional>
#include <thread>

#include <fmt/format.h>

#include <loopyard/loopyard.hpp>

#include "live/client.hpp"

namespace bench {
namespace {

using namespace loopyard;
using namespace std::chrono_literals;

/// Echoes numbers. Those of a heavy connection have this bit, and each takes some work.
constexpr std::uint64_t heavy = std::uint64_t{1} << 63;

struct Worker final : Handler<ByteView> {
  explicit Worker(Duration work) : cost(work) {}

  void on_read(Context& context, ByteView data) override {
    if (data[data.size() - 1] != std::byte{0}) work_for(cost);
    context.write(data);
  }

  Duration cost;
};

std::string serve(EventExecutor& boss, EventLoopGroup& workers, Duration cost) {
  return ServerBootstrap(boss, workers)
      .child_options({.movable = true})
      .child_pipeline([cost](Pipeline& pipeline) { pipeline.emplace_back<Worker>(cost); })
      .bind("127.0.0.1:0")
      .get()
      .local_address()
      .to_string();
}

/// Keeps one request in flight on each connection, and returns the replies a second.
double saturate(std::deque<NumberedClient>& clients, Clock::duration time) {
  std::vector<pollfd> sockets;
  for (NumberedClient& client : clients) {
    sockets.push_back({client.socket(), POLLIN, 0});
    client.send_next();
  }
  double replies = 0;
  for (const Clock::time_point end = Clock::now() + time; Clock::now() < end;) {
    checked(poll(sockets.data(), sockets.size(), 1000), "poll");
    for (std::size_t index = 0; index < sockets.size(); ++index) {
      if (sockets[index].revents == 0) continue;
      clients[index].receive_next();
      clients[index].send_next();
      ++replies;
    }
  }
  for (NumberedClient& client : clients) client.receive_next();
  return replies / std::chrono::duration<double>(time).count();
}

/// Heavy and idle connections arrive in turn, so round robin puts every heavy one on the first of two loops.
double skewed_rate(bool rebalances) {
  Engine engine;
  EventLoopGroup& workers = engine.add_group("workers", {.threads = 2, .cpus = {0, 1}});
  const std::string address = serve(workers[0], workers, 200us);
  std::deque<NumberedClient> busy;
  std::deque<NumberedClient> idle;
  for (int pair = 0; pair < 16; ++pair) {
    busy.emplace_back(address, heavy).round_trip();
    idle.emplace_back(address, 0).round_trip();
  }
  std::optional<Rebalancer> rebalancer;
  if (rebalances) rebalancer.emplace(workers);
  saturate(busy, 1s);
  return saturate(busy, 1s);
}

void compare_rebalancing() {
  std::vector<std::array<double, 3>> rounds;
  for (int round = 0; round < 3; ++round) {
    const double off = skewed_rate(false);
    const double on = skewed_rate(true);
    rounds.push_back({on / off, off, on});
  }
  std::ranges::sort(rounds);
  fmt::print("Skewed load on two loops: {:.0f} replies/s, and {:.0f} with the rebalancer: {:.2f}x\n\n", rounds[1][1],
             rounds[1][2], rounds[1][0]);
}

enum class Load { even, bursty, skewed };

/// The most loaded of four loops over their mean: by channels, or for the skewed load by busy time. 1 is perfect.
double imbalance(const char* chooser, Load load) {
  Engine engine;
  EventLoopGroup& workers = engine.add_group("workers", {.threads = 4, .chooser = chooser});
  const std::string address = serve(engine.add_group("boss", {.threads = 1}), workers, 200us);
  std::list<NumberedClient> clients;
  std::list<NumberedClient> heavy_clients;
  const auto keep_busy = [&](Clock::duration time) {
    for (const Clock::time_point end = Clock::now() + time; Clock::now() < end; std::this_thread::sleep_for(4ms)) {
      for (NumberedClient& client : heavy_clients) client.round_trip();
    }
  };

  if (load == Load::even) {  // they come one by one, and stay
    while (clients.size() < 256) clients.emplace_back(address, 0).round_trip();
  }
  for (int burst = 0; load == Load::bursty && burst < 16; ++burst) {  // 64 at once, of which every fourth stays
    std::list<NumberedClient> arrivals;
    while (arrivals.size() < 64) arrivals.emplace_back(address, 0);
    for (NumberedClient& client : arrivals) client.round_trip();
    for (int kept = 0; kept < 16; ++kept) {
      clients.splice(clients.end(), arrivals, std::next(arrivals.begin(), 3 * kept));
    }
    arrivals.clear();
    std::this_thread::sleep_for(10ms);
  }
  for (int arrival = 0; load == Load::skewed && arrival < 64; ++arrival) {  // every fourth is heavy
    (arrival % 4 == 0 ? heavy_clients.emplace_back(address, heavy) : clients.emplace_back(address, 0)).round_trip();
    keep_busy(30ms);
  }

  std::vector<double> loads;
  for (const EventLoop& loop : workers) loads.push_back(-Milliseconds(loop.stats().busy_time).count());
  keep_busy(load == Load::skewed ? 300ms : 0ms);
  for (const EventLoop& loop : workers) {
    const LoopStats stats = loop.stats();
    double& figure = loads[loop.index()];
    figure =
        load == Load::skewed ? figure + Milliseconds(stats.busy_time).count() : static_cast<double>(stats.channels);
  }
  return std::ranges::max(loads) * 4 / std::reduce(loads.begin(), loads.end());
}

double nanoseconds_a_choice(const char* chooser) {
  Engine engine;
  EventLoopGroup& workers = engine.add_group("workers", {.threads = 4, .chooser = chooser});
  constexpr int choices = 2'000'000;
  const Clock::time_point start = Clock::now();
  for (int key = 0; key < choices; ++key) static_cast<void>(workers.next({.key = key}));
  return Milliseconds(Clock::now() - start).count() * 1e6 / choices;
}

void compare_choosers() {
  fmt::print("| Chooser | `next()`, ns | Even | Bursty | Skewed |\n|---|--:|--:|--:|--:|\n");
  for (const char* chooser : {"power_of_two", "round_robin", "least_connections", "least_busy", "hash", "auto_scale"}) {
    fmt::print("| `{}` | {:.0f} | {:.2f} | {:.2f} | {:.2f} |\n", chooser, nanoseconds_a_choice(chooser),
               imbalance(chooser, Load::even), imbalance(chooser, Load::bursty), imbalance(chooser, Load::skewed));
  }
}

}  // namespace
}  // namespace bench

int main() {
  return bench::exit_status_of([] {
    bench::compare_rebalancing();
    bench::compare_choosers();
  });
}
