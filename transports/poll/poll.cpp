// POSIX poll: it runs anywhere, but each wait costs as much as there are sockets.

#include <poll.h>

#include <cerrno>
#include <new>
#include <vector>

#include <loopyard/detail/slot_table.hpp>
#include <loopyard/plugin.hpp>
#include <loopyard/readiness_transport.hpp>

namespace loopyard {
namespace {

class PollPoller {
 public:
  Errno add(PollTarget target, Readiness interest) noexcept {
    if (!positions_.reserve(target.slot)) return ENOMEM;
    try {
      slots_.push_back(target.slot);
      watched_.push_back({target.descriptor, flags_of(interest), 0});
    } catch (const std::bad_alloc&) {
      slots_.resize(watched_.size());
      return ENOMEM;
    }
    positions_[target.slot] = static_cast<std::uint32_t>(watched_.size() - 1);
    return 0;
  }

  Errno modify(PollTarget target, Readiness /*before*/, Readiness interest) noexcept {
    watched_[positions_[target.slot]].events = flags_of(interest);
    return 0;
  }

  /// The last entry fills the gap.
  void remove(PollTarget target, Readiness /*before*/) noexcept {
    const std::uint32_t gap = positions_[target.slot];
    watched_[gap] = watched_.back();
    slots_[gap] = slots_.back();
    positions_[slots_[gap]] = gap;
    watched_.pop_back();
    slots_.pop_back();
  }

  /// The search goes on from where the last one stopped, so that no socket is always too late.
  Errno wait(PollTimeout timeout, PollEvents& events) noexcept {
    int remaining = fetch(timeout);
    if (remaining < 0) return errno;
    for (std::size_t seen = 0; seen < watched_.size() && remaining > 0 && !events.full(); ++seen, ++next_) {
      if (next_ >= watched_.size()) next_ = 0;
      const int found = watched_[next_].revents;
      if (found == 0) continue;
      const auto has = [&](int flag) { return (found & (flag | POLLERR | POLLHUP | POLLNVAL)) != 0; };
      events.add({slots_[next_], {has(POLLIN), has(POLLOUT)}});
      --remaining;
    }
    return 0;
  }

 private:
  static short flags_of(Readiness interest) noexcept {
    return static_cast<short>((interest.readable ? POLLIN : 0) | (interest.writable ? POLLOUT : 0));
  }

  int fetch(PollTimeout timeout) noexcept {
    const auto count = static_cast<nfds_t>(watched_.size());
#ifdef __APPLE__
    return ::poll(watched_.data(), count, timeout.milliseconds());
#else
    timespec storage{};
    return ::ppoll(watched_.data(), count, timeout.exact(storage), nullptr);
#endif
  }

  std::vector<pollfd> watched_;
  std::vector<std::uint32_t> slots_;            // Of each entry in `watched_`.
  detail::SlotTable<std::uint32_t> positions_;  // In `watched_`, of each slot.
  std::size_t next_ = 0;
};

}  // namespace
}  // namespace loopyard

LOOPYARD_TRANSPORT_PLUGIN("poll", loopyard::ReadinessProvider<loopyard::PollPoller>)
