// Linux's epoll, level-triggered: what Netty's NIO transport runs on.

#include <linux/time_types.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <span>
#include <system_error>

#include <loopyard/plugin.hpp>
#include <loopyard/readiness_transport.hpp>

namespace loopyard {
namespace {

class EpollPoller {
 public:
  EpollPoller() {
    if (epoll_ < 0) throw std::system_error(errno, std::generic_category(), "epoll_create1");
  }
  EpollPoller(const EpollPoller&) = delete;
  EpollPoller& operator=(const EpollPoller&) = delete;
  ~EpollPoller() { ::close(epoll_); }

  Errno add(PollTarget target, Readiness interest) noexcept { return control(EPOLL_CTL_ADD, target, interest); }

  Errno modify(PollTarget target, Readiness /*before*/, Readiness interest) noexcept {
    return control(EPOLL_CTL_MOD, target, interest);
  }

  void remove(PollTarget target, Readiness /*before*/) noexcept { control(EPOLL_CTL_DEL, target, {}); }

  Errno wait(PollTimeout timeout, PollEvents& events) noexcept {
    const long count = fetch(timeout);
    if (count < 0) return errno;
    for (const epoll_event& event : std::span(found_).first(static_cast<std::size_t>(count))) {
      const auto has = [&](std::uint32_t flag) { return (event.events & (flag | EPOLLERR | EPOLLHUP)) != 0; };
      events.add({event.data.u32, {has(EPOLLIN), has(EPOLLOUT)}});
    }
    return 0;
  }

 private:
  static constexpr int capacity = PollEvents::capacity;

  Errno control(int operation, PollTarget target, Readiness interest) noexcept {
    epoll_event event{};
    event.events = (interest.readable ? EPOLLIN : 0U) | (interest.writable ? EPOLLOUT : 0U);
    event.data.u32 = target.slot;
    return ::epoll_ctl(epoll_, operation, target.descriptor, &event) < 0 ? errno : 0;
  }

  long fetch(PollTimeout timeout) noexcept {
#ifdef SYS_epoll_pwait2
    if (has_exact_wait_ && !timeout.is_zero() && !timeout.is_forever()) {
      __kernel_timespec storage{};
      const long count = ::syscall(SYS_epoll_pwait2, epoll_, found_.data(), capacity, timeout.exact(storage), 0L, 0L);
      if (count >= 0 || errno == EINTR) return count;
      has_exact_wait_ = false;  // Linux before 5.11, or a seccomp filter. Any other error comes again below.
    }
#endif
    return ::epoll_wait(epoll_, found_.data(), capacity, timeout.milliseconds());
  }

  int epoll_ = ::epoll_create1(EPOLL_CLOEXEC);
  bool has_exact_wait_ = true;
  std::array<epoll_event, capacity> found_{};
};

}  // namespace
}  // namespace loopyard

LOOPYARD_TRANSPORT_PLUGIN("epoll", loopyard::ReadinessProvider<loopyard::EpollPoller>)
