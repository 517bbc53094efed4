#include "venue.hpp"

#include <algorithm>
#include <array>
#include <csignal>
#include <thread>

#include <loopyard/group_host.hpp>
#include <loopyard/testing/transports.hpp>

#include "callers.hpp"

namespace soak {
namespace {

constexpr Duration patience = 60s;
constexpr std::size_t most_peers = 40;
constexpr std::array choosers{"round_robin", "power_of_two", "least_connections", "least_busy", "hash", "auto_scale"};

/// Any warning is a fault, unless the soak asked for it or the machine kept a loop off its processor.
LogSink judge_of_log(Ledger& ledger) {
  return [&ledger](LogLevel /*level*/, std::string_view line) {
    const auto says = [line](std::string_view words) { return line.find(words) != std::string_view::npos; };
    if (says("has reached its max_connections")) return ledger.note("server full");
    if (says("aborts the channels that hold most")) return ledger.note("loop warned of evictions");
    if (says("has been blocked") || (says("Too many open files") && ledger.was_short_since(0))) return;
    ledger.fault("the engine logged: " + std::string(line));
  };
}

}  // namespace

Venue::Venue(Ledger& ledger, const Credentials& credentials, std::vector<PluginChoice> transports, Dice dice)
    : scene_{ledger, credentials},
      dice_(dice),
      transports_(std::move(transports)),
      engine_(EngineOptions{.plugin_paths = loopyard::testing::plugin_paths(), .log_sink = judge_of_log(ledger)}) {
  peers_ = &add_group("peers", 2);
  network_ = SimulatedNetwork::from(provider_of(*peers_)->simulator());

  ledger.require({"protocol: echo",
                  "protocol: framed",
                  "protocol: HTTP",
                  "protocol: WebSocket",
                  "protocol: TLS",
                  "protocol: PROXY",
                  "protocol: UDP",
                  "peer: brisk",
                  "peer: slow",
                  "peer: resetting",
                  "peer: silent",
                  "peer: deaf",
                  "server backed up",
                  "server full",
                  "server cut off a stalled peer",
                  "move",
                  "swap: chooser",
                  "swap: rebuild",
                  "shutdown: graceful",
                  "shutdown: abrupt",
                  "shutdown: engine destroyed"});
  for (const PluginChoice& transport : transports_) ledger.require({"swap: to " + transport.name});
  if (network_ != nullptr) ledger.require({"server evicted a peer", "loop warned of evictions"});
  start();
}

Venue::~Venue() {
  try {
    wait_until([this] { return scene_.dialling.size() == 0; }, "every connect to end");
  } catch (const Timeout& timeout) {
    scene_.ledger.fault(timeout.what());
  }
  scene_.is_stopping = true;
  if (scene_.served.size() != 0) scene_.ledger.note("shutdown: engine destroyed");
  engine_.reset();
  if (scene_.unfinished.size() != 0) scene_.ledger.fault(scene_.unfinished.any(dice_) + " outlived its engine");
}

EventLoopGroup& Venue::add_group(const std::string& name, int threads) {
  return engine_->add_group(name, {.threads = threads, .transport = dice_.pick(transports_)});
}

EventLoopGroup& Venue::any_group() {
  const std::array groups{peers_, boss_, workers_, workers_};
  return *dice_.pick(groups);
}

void Venue::start() {
  const std::string life = std::to_string(++lives_);
  boss_ = &add_group("boss" + life, 1);
  workers_ = &add_group("workers" + life, 2);
  threads_.clear();
  for (EventLoopGroup* group : {peers_, boss_, workers_}) {
    for (EventLoop& loop : *group) threads_.push_back(loop.submit(::pthread_self).get());
  }

  doors_.clear();
  servers_.clear();
  for (const Service service : {Service::echo, Service::framed, Service::http}) {
    for (unsigned bits = 0; bits < 8; ++bits) {
      Door door{service, (bits & 1U) != 0, (bits & 2U) != 0, (bits & 4U) != 0};
      ServerBootstrap bootstrap = dice_.one_in(2) ? ServerBootstrap(*boss_, *workers_) : ServerBootstrap(*workers_);
      if (dice_.one_in(4)) bootstrap.max_connections(2);
      door.address = servers_.emplace_back(open_door(scene_, door, bootstrap, *peers_).get()).local_address();
      doors_.push_back(door);
    }
  }
  datagram_echo_ = open_datagram_echo(scene_, *workers_).get();
  if (network_ != nullptr) change_weather();
}

void Venue::change_weather() {
  NetworkFaults faults{.latency = dice_.up_to(2ms), .jitter = dice_.up_to(2ms)};
  faults.short_reads = dice_.one_in(2) ? 0.3 : 0;
  faults.short_writes = dice_.one_in(2) ? 0.3 : 0;
  scene_.is_lossy = dice_.one_in(5);
  if (scene_.is_lossy) faults.resets = faults.refused_connects = faults.datagram_loss = 0.03;
  network_->set_faults(faults);
  engine_->set_limits(scene_.is_lossy ? EngineLimits{.max_queued_bytes = 128 << 10} : EngineLimits{});
}

void Venue::act() {
  const std::size_t roll = dice_.below(100);
  if (roll < 50) return start_peer();
  if (roll < 54) return swap_transport();
  if (roll < 56) return swap_chooser();
  if (roll < 66 && network_ == nullptr) return send_signal();
  move_channel();
}

void Venue::start_peer() {
  const Dice own = dice_.fork();
  if (scene_.calling.size() + scene_.dialling.size() >= most_peers) return;
  if (dice_.one_in(8)) return call_by_datagram(scene_, *peers_, datagram_echo_.local_address(), own);

  using enum Manner;
  static constexpr std::array manners{brisk, brisk, brisk, brisk, slow, slow, slow, resetting, resetting, silent, deaf};
  const Manner manner = dice_.pick(manners);
  const bool has_tls = dice_.one_in(6);  // a handshake costs as much as many whole calls
  const auto suits = [&](const Door& door) {
    return door.has_tls == has_tls && door.is_impatient == (manner == silent || manner == deaf) &&
           (manner != deaf || door.service == Service::echo);
  };
  const Door* door = &dice_.pick(doors_);
  while (!suits(*door)) door = &dice_.pick(doors_);
  call(scene_, *peers_, *door, manner, dice_.one_in(8) ? 19 : 13, own);
}

void Venue::move_channel() {
  // Its own dice, so that how many channels there are by now changes no later choice.
  Dice own = dice_.fork();
  const bool is_served = !own.one_in(3);
  const Channel channel = !is_served       ? scene_.calling.any(own)
                          : own.one_in(10) ? datagram_echo_
                                           : scene_.served.any(own);
  if (!channel.is_valid()) return;
  EventLoopGroup& group = !is_served ? *peers_ : own.one_in(4) ? *boss_ : *workers_;
  follow("move", [&] { return channel.move_to(group[own.below(group.size())]); });
}

void Venue::swap_transport() {
  EventLoopGroup& group = any_group();
  if (dice_.one_in(6)) return follow("swap: rebuild", [&] { return group.rebuild_selectors(); });
  const PluginChoice& target = dice_.pick(transports_);
  follow("swap: to " + target.name,
         [&] { return dice_.one_in(4) ? engine_->swap_transport(target) : group.swap_transport(target); });
}

void Venue::swap_chooser() {
  follow("swap: chooser", [this] { return any_group().swap_chooser(dice_.pick(choosers)); });
}

void Venue::send_signal() {
  for (const pthread_t thread : threads_) ::pthread_kill(thread, SIGUSR1);
}

void Venue::follow(const std::string& kind, const std::function<Future<void>()>& begin) {
  const unsigned edges = scene_.ledger.shortage_edges;
  begin().add_listener([&scene = scene_, kind, edges, ticket = scene_.unfinished.add(kind)](const Future<void>& done) {
    if (done.is_success()) return scene.ledger.note(kind);
    if (scene.is_stopping || done.failure().code() == Errc::channel_closed) return;
    if (kind != "move" && scene.ledger.was_short_since(edges)) return scene.ledger.note("no descriptor: swap");
    scene.ledger.fault(kind + " failed: " + done.failure().message());
  });
}

void Venue::restart() {
  // Once a port is free another program may take it, so nothing must still be on its way there.
  wait_until([this] { return scene_.dialling.size() == 0; }, "every connect to end");
  scene_.is_stopping = true;
  const std::size_t way = dice_.below(4);
  if (scene_.served.size() != 0) scene_.ledger.note(way < 2 ? "shutdown: graceful" : "shutdown: abrupt");
  for (EventLoopGroup* group : {boss_, workers_}) {
    if (way == 0) group->shutdown_gracefully(0s, 1h);  // so the drain has to end by itself
    if (way == 1) group->shutdown_gracefully(1ms, 1ms + dice_.up_to(10ms));
    if (way == 2) group->shutdown();
    if (way == 3) group->shutdown_now();
  }
  wait_until([this] { return boss_->is_terminated() && workers_->is_terminated(); }, "the servers' groups to end");
  settle();
  if (network_ != nullptr && network_->open_sockets() != 0) scene_.ledger.fault("a socket was left open");
  scene_.is_stopping = false;
  start();
}

void Venue::settle() {
  wait_until([this] { return scene_.unfinished.size() == 0; }, "everything to end");
  wait_until([this] { return total(&LoopStats::queued_bytes) == 0; }, "the loops to count no queued bytes");
  const auto is_empty = [](const Server& server) { return server.connections() == 0; };
  wait_until([&] { return std::ranges::all_of(servers_, is_empty); }, "the servers to count no connections");
}

std::size_t Venue::total(std::size_t LoopStats::* figure) const {
  std::size_t sum = 0;
  for (const EventLoopGroup* group : engine_->groups()) {
    for (const EventLoop& loop : *group) sum += loop.stats().*figure;
  }
  return sum;
}

void Venue::come_to_rest() {
  settle();
  // A backlog is a queue, so these also bring out whatever was still waiting in one.
  for (const Door& door : doors_) {
    call(scene_, *peers_, door, door.is_impatient ? Manner::silent : Manner::brisk, 4, dice_.fork());
  }
  settle();
  engine_->swap_transport(transports_.front()).get();
  engine_->swap_chooser(choosers.front()).get();
  wait_until([this] { return total(&LoopStats::channels) == 1; }, "the loops to count no channel but the UDP server");

  // A loop keeps the room that its timers have used, until a burst of them makes it give all of that back.
  for (EventLoopGroup* group : {peers_, boss_, workers_}) {
    for (EventLoop& loop : *group) {
      const auto burst = [&loop] {
        for (int count = 0; count < 5000; ++count) loop.schedule([] {}, 1ms);
      };
      loop.submit(burst).wait();
    }
  }
  pass(1200ms);  // which, like its spare pages, it does a second later
}

void Venue::pass(Duration time) {
  if (network_ == nullptr) return std::this_thread::sleep_for(time);
  for (const TimePoint end = after(network_->now(), time); network_->step(end);) continue;
}

void Venue::wait_until(const std::function<bool()>& condition, const std::string& what) {
  for (const TimePoint deadline = after(peers_->now(), patience); !condition(); pass(2ms)) {
    if (peers_->now() < deadline) continue;
    throw Timeout("waited in vain for " + what + "; among the unfinished is " + scene_.unfinished.any(dice_));
  }
}

}  // namespace soak
