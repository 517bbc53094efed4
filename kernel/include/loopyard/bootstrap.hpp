#pragma once

#include <any>
#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <loopyard/channel.hpp>
#include <loopyard/event_loop_group.hpp>
#include <loopyard/server.hpp>

// A bootstrap is a recipe: use it as often as you like, and drop it at once. An address is what `Endpoint::parse`
// reads. Whatever goes wrong in `bind` or `connect` fails the future.

namespace loopyard {

/// Gives a host's addresses, best first, or throws. It runs off the loop and may block.
using Resolver = std::function<std::vector<Address>(const std::string& host, std::uint16_t port)>;

inline constexpr std::size_t default_max_connections = 65536;

namespace detail {

using Attributes = std::map<std::string, std::any, std::less<>>;
using SocketOptions = std::vector<std::pair<SocketOption, int>>;

struct ChannelRecipe {
  PipelineInitializer initializer;
  ChannelOptions options;
  SocketOptions socket_options;
  Attributes attributes;
};

struct ConnectRecipe : ChannelRecipe {
  SocketRole role = SocketRole::stream;
  Duration timeout = std::chrono::seconds(30);
  std::optional<Address> local;
  Resolver resolver;
};

struct ServerRecipe {
  ChannelRecipe child;
  int backlog = 0;
  std::size_t max_connections = default_max_connections;
  bool listener_per_loop = false;
  std::function<void(const Failure&)> on_error;
};

[[nodiscard]] Future<Channel> start_connect(EventExecutor& loops, const ConnectRecipe& recipe, std::string_view peer);

/// What the makers of streams and of datagram sockets have in common.
template <class Self>
class ClientBootstrap {
 public:
  Self& pipeline(PipelineInitializer initializer) { return set(recipe_.initializer, std::move(initializer)); }

  Self& options(const ChannelOptions& options) {
    check(options);
    return set(recipe_.options, options);
  }

  Self& option(SocketOption option, int value) {
    recipe_.socket_options.emplace_back(option, value);
    return static_cast<Self&>(*this);
  }

  Self& attribute(const std::string& name, std::any value) { return set(recipe_.attributes[name], std::move(value)); }

  /// For the look-up and all the addresses together; 30 s unless set. Zero means no limit.
  Self& connect_timeout(Delay timeout) { return set(recipe_.timeout, Duration(timeout)); }

  /// Where to connect from.
  Self& local_address(const Address& address) { return set(recipe_.local, address); }

  /// Replaces the system's look-up of host names.
  Self& resolver(Resolver resolver) { return set(recipe_.resolver, std::move(resolver)); }

  /// Tries each of a host's addresses in turn. The future succeeds just before handlers see the channel active;
  /// cancelling it closes the channel.
  [[nodiscard]] Future<Channel> connect(std::string_view address) const {
    return start_connect(*loops_, recipe_, address);
  }
  [[nodiscard]] Future<Channel> connect(const Address& address) const { return connect(address.to_string()); }

 private:
  friend Self;

  ClientBootstrap(EventExecutor& loops, SocketRole role) : loops_(&loops) { recipe_.role = role; }

  template <class Field, class Value>
  Self& set(Field& field, Value&& value) {
    field = std::forward<Value>(value);
    return static_cast<Self&>(*this);
  }

  EventExecutor* loops_;
  ConnectRecipe recipe_;
};

}  // namespace detail

/// Makes connections, on a group or on one loop.
class Bootstrap : public detail::ClientBootstrap<Bootstrap> {
 public:
  explicit Bootstrap(EventExecutor& loops) : ClientBootstrap(loops, SocketRole::stream) {}
};

/// Makes UDP sockets: channels whose handlers read and write `Datagram`s. After `connect`, bytes may be written too.
class DatagramBootstrap : public detail::ClientBootstrap<DatagramBootstrap> {
 public:
  explicit DatagramBootstrap(EventExecutor& loops) : ClientBootstrap(loops, SocketRole::datagram) {}

  [[nodiscard]] Future<Channel> bind(std::string_view address) const;
  [[nodiscard]] Future<Channel> bind(const Address& address) const { return bind(address.to_string()); }
};

/// Makes servers. A loop of `boss` accepts, and gives each connection to the next loop of `workers`.
class ServerBootstrap {
 public:
  ServerBootstrap(EventExecutor& boss, EventExecutor& workers) : boss_(&boss), workers_(&workers) {}
  explicit ServerBootstrap(EventExecutor& loops) : ServerBootstrap(loops, loops) {}

  /// The workers call it concurrently.
  ServerBootstrap& child_pipeline(PipelineInitializer initializer);
  ServerBootstrap& child_options(const ChannelOptions& options);
  ServerBootstrap& child_attribute(const std::string& name, std::any value);

  /// Set on the listener, from which every connection inherits it. `no_delay` and `reuse_address` are on unless set.
  ServerBootstrap& option(SocketOption option, int value);

  /// The system's largest unless set.
  ServerBootstrap& backlog(int connections);

  /// With this many open, the server stops accepting until one closes, and newcomers wait in the backlog. Zero is no
  /// limit.
  ServerBootstrap& max_connections(std::size_t connections);

  /// Gives each worker loop a listener of its own with `reuse_port`, in place of the boss. The system then shares
  /// out connections, and each stays on the loop that accepted it.
  ServerBootstrap& listener_per_loop(bool on = true);

  /// Hears of failed accepts, in place of the log. After one, accepting rests for a second.
  ServerBootstrap& on_error(std::function<void(const Failure&)> callback);

  /// A host name is looked up, and its first address used.
  [[nodiscard]] Future<Server> bind(std::string_view address) const;
  [[nodiscard]] Future<Server> bind(const Address& address) const { return bind(address.to_string()); }

 private:
  EventExecutor* boss_;
  EventExecutor* workers_;
  detail::ServerRecipe recipe_;
};

}  // namespace loopyard
