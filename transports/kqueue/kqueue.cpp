// The kqueue of FreeBSD and macOS, level-triggered. It uses only what both manuals promise.

#include <fcntl.h>
#include <sys/event.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <span>
#include <system_error>

#include <loopyard/plugin.hpp>
#include <loopyard/readiness_transport.hpp>

namespace loopyard {
namespace {

class KqueuePoller {
 public:
  KqueuePoller() {
    if (queue_ < 0) throw std::system_error(errno, std::generic_category(), "kqueue");
    ::fcntl(queue_, F_SETFD, FD_CLOEXEC);
  }
  KqueuePoller(const KqueuePoller&) = delete;
  KqueuePoller& operator=(const KqueuePoller&) = delete;
  ~KqueuePoller() { ::close(queue_); }

  Errno add(PollTarget target, Readiness interest) noexcept { return modify(target, {}, interest); }

  /// Reading and writing are separate filters. Adding, which can fail, comes before deleting.
  Errno modify(PollTarget target, Readiness before, Readiness interest) noexcept {
    const Readiness gained = without(interest, before);
    Errno error = gained.readable ? change(target, EVFILT_READ, EV_ADD) : 0;
    if (error == 0 && gained.writable) error = change(target, EVFILT_WRITE, EV_ADD);
    remove(target, error == 0 ? without(before, interest) : gained);
    return error;
  }

  void remove(PollTarget target, Readiness before) noexcept {
    if (before.readable) change(target, EVFILT_READ, EV_DELETE);
    if (before.writable) change(target, EVFILT_WRITE, EV_DELETE);
  }

  Errno wait(PollTimeout timeout, PollEvents& events) noexcept {
    timespec storage{};
    const int count = ::kevent(queue_, nullptr, 0, found_.data(), PollEvents::capacity, timeout.exact(storage));
    if (count < 0) return errno;
    const auto found = std::span(found_).first(static_cast<std::size_t>(count));
    for (const Kevent& event : found) {
      if (event.filter == EVFILT_READ) events.add({slot_of(event), {.readable = true}, error_of(event)});
    }
    const std::span<PollEvent> readable = events.all();
    for (const Kevent& event : found) {
      if (event.filter != EVFILT_WRITE) continue;
      const auto same = std::ranges::find(readable, slot_of(event), &PollEvent::slot);
      if (same == readable.end()) {
        events.add({slot_of(event), {.writable = true}, error_of(event)});
      } else {
        *same = {same->slot, {true, true}, same->error != 0 ? same->error : error_of(event)};
      }
    }
    return 0;
  }

 private:
  using Kevent = struct kevent;

  static Readiness without(Readiness all, Readiness some) noexcept {
    return {all.readable && !some.readable, all.writable && !some.writable};
  }

  static std::uint32_t slot_of(const Kevent& event) noexcept {
    return static_cast<std::uint32_t>(reinterpret_cast<std::uintptr_t>(event.udata));
  }

  /// BSD also leaves this error in the socket. libkqueue does not.
  static Errno error_of(const Kevent& event) noexcept {
    return (event.flags & EV_EOF) != 0 ? static_cast<Errno>(event.fflags) : 0;
  }

  /// With no room for events, `kevent` returns at once, and gives the change's error as its own.
  Errno change(PollTarget target, short filter, unsigned short action) noexcept {
    Kevent request{};
    request.ident = static_cast<std::uintptr_t>(target.descriptor);
    request.filter = filter;
    request.flags = action;
    request.udata = reinterpret_cast<void*>(std::uintptr_t{target.slot});
    return ::kevent(queue_, &request, 1, nullptr, 0, nullptr) < 0 && errno != EINTR ? errno : 0;  // EINTR: applied.
  }

  int queue_ = ::kqueue();
  std::array<Kevent, PollEvents::capacity> found_{};
};

class KqueueProvider final : public ReadinessProvider<KqueuePoller> {
 public:
#ifdef LOOPYARD_EMULATED_KEVENT
  [[nodiscard]] Capabilities capabilities() const noexcept override { return {.emulated = true}; }
#endif
#ifdef LOOPYARD_LIBKQUEUE
  /// libkqueue keeps a thread of its own.
  static const void* never_unload() noexcept { return reinterpret_cast<const void*>(&::kqueue); }
#endif
};

}  // namespace
}  // namespace loopyard

LOOPYARD_TRANSPORT_PLUGIN("kqueue", loopyard::KqueueProvider)
