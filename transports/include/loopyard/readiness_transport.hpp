#pragma once

#include <loopyard/detail/adopting_transport.hpp>
#include <loopyard/poller.hpp>
#include <loopyard/transport_provider.hpp>

namespace loopyard {

/// A whole transport made from a `Poller`.
template <Poller SystemPoller>
class ReadinessTransport final : public detail::AdoptingTransport<Readiness> {
 public:
  explicit ReadinessTransport(TransportEvents& listener) : AdoptingTransport(listener) {}

  /// Leaves the poller at once, since the owner of a watched descriptor may close it next.
  void release(SocketId id) noexcept override {
    update_poller(id, begin_release(id));
    end_release(id);
  }

  Errno run(Duration max_wait) noexcept override {
    bool failed = false;
    const bool connected = apply_changes([&](SocketId id, Socket& socket) {
      if (const Errno error = update_poller(id, socket); error != 0) {
        failed = true;
        fail(id, socket, error);
      }
    });
    if (failed || connected || has_releases()) max_wait = Duration::zero();

    ready_.clear();
    const Errno error = poller_.wait(PollTimeout(max_wait), ready_);
    for (const PollEvent event : ready_.all()) {
      Socket& socket = sockets()[event.slot];
      if (event.error != 0) socket.hold(event.error);
      serve({event.slot, socket.generation}, socket, event.ready);
    }
    report_releases();
    return error;
  }

 private:
  /// A socket that wants nothing leaves the poller, which would otherwise report its hang-up in every run.
  Errno update_poller(SocketId id, Socket& socket) noexcept {
    const PollTarget target{socket.descriptor, id.slot};
    const Readiness interest = socket.interest();
    if (interest == socket.asked) return 0;
    Errno error = 0;
    if (interest == Readiness{}) {
      poller_.remove(target, socket.asked);
    } else if (socket.asked == Readiness{}) {
      error = poller_.add(target, interest);
    } else {
      error = poller_.modify(target, socket.asked, interest);
    }
    if (error == 0) socket.asked = interest;
    return error;
  }

  SystemPoller poller_;
  PollEvents ready_;
};

/// Makes a plugin of a poller: `LOOPYARD_TRANSPORT_PLUGIN("name", loopyard::ReadinessProvider<MyPoller>)`.
template <Poller SystemPoller>
class ReadinessProvider : public TransportProvider {
 public:
  [[nodiscard]] Transport* create(const TransportSetup& setup, Reason& reason) noexcept override {
    return make_or_explain<ReadinessTransport<SystemPoller>>(reason, setup.events);
  }
};

}  // namespace loopyard
