// A transport on select(2). A poller only says which descriptors are ready: ReadinessTransport does the accepting,
// connecting, reading and writing, and the hand-over to and from other transports.

#include <sys/select.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdint>

#include <loopyard/plugin.hpp>
#include <loopyard/readiness_transport.hpp>

using loopyard::Errno;
using loopyard::PollTarget;
using loopyard::Readiness;

/// Each loop has one, and no other thread enters it.
class SelectPoller {
 public:
  /// An error here fails only this socket, and its handlers are told.
  Errno add(PollTarget target, Readiness interest) noexcept {
    if (target.descriptor >= FD_SETSIZE) return EMFILE;
    end_ = std::max(end_, target.descriptor + 1);
    return modify(target, {}, interest);
  }

  Errno modify(PollTarget target, Readiness /*before*/, Readiness interest) noexcept {
    entry(target.descriptor) = {target.slot, interest};
    return 0;
  }

  void remove(PollTarget target, Readiness /*before*/) noexcept { entry(target.descriptor) = {}; }

  Errno wait(loopyard::PollTimeout timeout, loopyard::PollEvents& events) noexcept {
    fd_set readable{};
    fd_set writable{};
    for (int descriptor = 0; descriptor < end_; ++descriptor) {
      if (entry(descriptor).interest.readable) FD_SET(descriptor, &readable);
      if (entry(descriptor).interest.writable) FD_SET(descriptor, &writable);
    }
    timespec limit{};
    if (::pselect(end_, &readable, &writable, nullptr, timeout.exact(limit), nullptr) < 0) return errno;

    // If more is ready than `events` holds, the next search starts where this one stopped.
    for (int seen = 0; seen < end_ && !events.full(); ++seen, next_ = (next_ + 1) % end_) {
      const Readiness ready{FD_ISSET(next_, &readable) != 0, FD_ISSET(next_, &writable) != 0};
      if (ready != Readiness{}) events.add({entry(next_).slot, ready});
    }
    return 0;
  }

 private:
  struct Entry {
    std::uint32_t slot = 0;  ///< The number by which the engine knows the socket.
    Readiness interest;
  };

  Entry& entry(int descriptor) noexcept { return entries_[static_cast<std::size_t>(descriptor)]; }

  std::array<Entry, FD_SETSIZE> entries_{};
  int end_ = 0;  // above every descriptor that was ever added
  int next_ = 0;
};

LOOPYARD_TRANSPORT_PLUGIN("select", loopyard::ReadinessProvider<SelectPoller>)
