#pragma once

#include <cstddef>
#include <memory>
#include <utility>

#include <loopyard/address.hpp>
#include <loopyard/future.hpp>

namespace loopyard {

namespace detail {
class ServerState;
}

/// A handle on a listening server. Copy it, use it and drop it on any thread, even after its engine; dropping it
/// does not stop the server.
class Server {
 public:
  /// Refers to nothing. Only assignment works; all else throws `Error`.
  Server() noexcept = default;
  explicit Server(std::shared_ptr<detail::ServerState> state) noexcept : state_(std::move(state)) {}

  /// With the port that the system picked, if it was asked to.
  [[nodiscard]] Address local_address() const;

  /// Those that it accepted and that are still open, and how many may be. Zero is no limit.
  [[nodiscard]] std::size_t connections() const;
  [[nodiscard]] std::size_t max_connections() const;

  /// Connections wait in the system's backlog meanwhile.
  void pause_accepting() const;
  void resume_accepting() const;

  /// While accepting is paused, lets one more connection in at each listener.
  void accept_one() const;

  /// Stops listening and leaves the accepted channels open. Returns `close_future()`.
  Future<void> close() const;

  /// Succeeds when the address is free again.
  [[nodiscard]] Future<void> close_future() const;

 private:
  [[nodiscard]] detail::ServerState& state() const;

  std::shared_ptr<detail::ServerState> state_;
};

}  // namespace loopyard
