#pragma once

#include <pthread.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <loopyard/simulated_network.hpp>

#include "services.hpp"

namespace soak {

/// One engine with its servers and their peers, on the system's transports or on `sim`. A wait that runs out throws,
/// naming something that is stuck. [the thread that made it]
class Venue {
 public:
  /// Its groups start on, and swap among, `transports`. Tells the ledger of each kind of action that it has.
  Venue(Ledger& ledger, const Credentials& credentials, std::vector<PluginChoice> transports, Dice dice);
  Venue(const Venue&) = delete;
  Venue& operator=(const Venue&) = delete;

  /// Destroys the engine under whatever is going on, and checks that nothing is left.
  ~Venue();

  /// Starts one thing at random, and does not wait for it: a peer, a move, a swap or a signal.
  void act();

  /// Shuts the servers' groups down under their peers, gracefully or not, and starts new ones.
  void restart();

  /// Sleeps, or steps the simulation.
  void pass(Duration time);

  /// Waits for all that was started to end.
  void settle();

  /// Also checks that every listener still serves, and goes back to the first transport and chooser. The engine should
  /// then hold just what it held the last time.
  void come_to_rest();

  /// Null on the system's transports.
  [[nodiscard]] SimulatedNetwork* network() const { return network_; }

 private:
  void start();
  void change_weather();
  EventLoopGroup& add_group(const std::string& name, int threads);
  EventLoopGroup& any_group();

  void start_peer();
  void move_channel();
  void swap_transport();
  void swap_chooser();
  void send_signal();

  /// Notes `kind` if the future succeeds, and a fault if it fails with no excuse.
  void follow(const std::string& kind, const std::function<Future<void>()>& begin);
  [[nodiscard]] std::size_t total(std::size_t LoopStats::* figure) const;
  void wait_until(const std::function<bool()>& condition, const std::string& what);

  Scene scene_;
  Dice dice_;
  std::vector<PluginChoice> transports_;
  std::optional<Engine> engine_;
  SimulatedNetwork* network_ = nullptr;
  EventLoopGroup* peers_ = nullptr;
  EventLoopGroup* boss_ = nullptr;
  EventLoopGroup* workers_ = nullptr;
  std::vector<pthread_t> threads_;
  std::vector<Door> doors_;
  std::vector<Server> servers_;
  Channel datagram_echo_;
  int lives_ = 0;
};

}  // namespace soak
