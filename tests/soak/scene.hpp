#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include <loopyard/loopyard.hpp>
#include <loopyard/tls.hpp>

#include "dice.hpp"
#include "ledger.hpp"

namespace soak {

using namespace loopyard;
using namespace std::chrono_literals;

struct Credentials {
  TlsServerContext patient_server;
  TlsServerContext impatient_server;
  TlsClientContext client;
};

/// Things that are under way, each for as long as its ticket lives. [any thread]
template <class Thing>
class Roll {
 public:
  using Ticket = std::shared_ptr<void>;

  [[nodiscard]] Ticket add(Thing thing) {
    const std::scoped_lock lock(mutex_);
    things_.emplace(++serial_, std::move(thing));
    return {nullptr, [this, serial = serial_](void*) { static_cast<void>(take(serial)); }};
  }

  [[nodiscard]] std::size_t size() const {
    const std::scoped_lock lock(mutex_);
    return things_.size();
  }

  /// An empty thing if there is none.
  [[nodiscard]] Thing any(Dice& dice) const {
    const std::scoped_lock lock(mutex_);
    return things_.empty() ? Thing() : dice.pick(things_).second;
  }

 private:
  /// So that the thing dies outside the lock.
  auto take(std::uint64_t serial) {
    const std::scoped_lock lock(mutex_);
    return things_.extract(serial);
  }

  mutable std::mutex mutex_;
  std::map<std::uint64_t, Thing> things_;
  std::uint64_t serial_ = 0;
};

/// What the servers and the peers of one engine share. It outlives the engine. [any thread]
struct Scene {
  Ledger& ledger;
  const Credentials& credentials;

  Roll<std::string> unfinished{};  ///< Handlers that are not yet destroyed and futures that have not settled.
  Roll<std::string> dialling{};    ///< Peers that have yet to reach their server's port.
  Roll<std::string> datagram_calls{};
  Roll<Channel> served{};
  Roll<Channel> calling{};

  // Only these excuse a call that is cut short. Nothing excuses a wrong byte.
  std::atomic<bool> is_stopping{false};
  std::atomic<bool> is_lossy{false};
};

/// Keeps its channel on a roll while it is active, and counts as unfinished until it is destroyed.
class Enrolled final : public EventHandler {
 public:
  Enrolled(Scene& scene, Roll<Channel>& roll, std::string name)
      : roll_(roll), alive_(scene.unfinished.add(std::move(name))) {}

  void on_active(Context& context) override {
    active_ = roll_.add(context.channel());
    context.fire_active();
  }
  void on_inactive(Context& context) override {
    active_.reset();
    context.fire_inactive();
  }

 private:
  Roll<Channel>& roll_;
  Roll<std::string>::Ticket alive_;
  Roll<Channel>::Ticket active_;
};

}  // namespace soak
