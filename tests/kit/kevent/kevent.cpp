// kqueue and kevent over epoll. It refuses what the FreeBSD or the macOS manual refuses, and uses the freedom that
// they leave: a descriptor's two filters come apart, in changing order.

#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/event.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

namespace {

using Kevent = struct kevent;

/// The `udata` of each filter that a descriptor has.
struct Filters {
  std::optional<void*> read;
  std::optional<void*> write;
};

/// [one thread at a time]
class Queue {
 public:
  explicit Queue(int epoll) noexcept : epoll_(epoll) {}

  /// Returns an `errno` value.
  int apply(const Kevent& change) {
    if (change.filter != EVFILT_READ && change.filter != EVFILT_WRITE) return EINVAL;
    if ((change.flags & ~(EV_ADD | EV_DELETE)) != 0 || change.fflags != 0) return EINVAL;
    const auto descriptor = static_cast<int>(change.ident);
    if (change.ident > INT_MAX || ::fcntl(descriptor, F_GETFD) < 0) return EBADF;

    Filters filters = take_filters(descriptor);
    std::optional<void*>& filter = change.filter == EVFILT_READ ? filters.read : filters.write;
    const bool found = filter.has_value() || (change.flags & EV_ADD) != 0;
    if (found) filter = (change.flags & EV_DELETE) != 0 ? std::nullopt : std::optional(change.udata);
    const int error = put_filters(descriptor, filters);
    return found ? error : ENOENT;
  }

  /// Returns how many events it placed, or -1 with `errno`.
  int wait(std::span<Kevent> events, const timespec* timeout) {
    pollfd any{epoll_, POLLIN, 0};
    if (::ppoll(&any, 1, timeout, nullptr) < 0) return -1;
    found_.resize(std::max<std::size_t>(events.size() / 2, 1));  // Each may make two events.
    const int found = ::epoll_wait(epoll_, found_.data(), static_cast<int>(found_.size()), 0);
    if (found < 0) return -1;

    std::size_t count = 0;
    std::swap(order_[0], order_[1]);
    for (const short filter : order_) {
      for (const epoll_event& ready : std::span(found_).first(static_cast<std::size_t>(found))) {
        if (count < events.size() && describe(ready, filter, events[count])) ++count;
      }
    }
    return static_cast<int>(count);
  }

 private:
  /// Closing a descriptor deletes its filters, which shows in epoll having forgotten it too.
  Filters take_filters(int descriptor) {
    const auto entry = filters_.extract(descriptor);
    return ::epoll_ctl(epoll_, EPOLL_CTL_DEL, descriptor, nullptr) == 0 && entry ? entry.mapped() : Filters{};
  }

  int put_filters(int descriptor, const Filters& filters) {
    if (!filters.read && !filters.write) return 0;
    epoll_event wanted{};
    wanted.events = (filters.read ? EPOLLIN | EPOLLRDHUP : 0U) | (filters.write ? EPOLLOUT : 0U);
    wanted.data.fd = descriptor;
    if (::epoll_ctl(epoll_, EPOLL_CTL_ADD, descriptor, &wanted) < 0) return errno == EPERM ? EINVAL : errno;
    filters_[descriptor] = filters;
    return 0;
  }

  bool describe(const epoll_event& ready, short filter, Kevent& event) {
    const int descriptor = ready.data.fd;
    const bool reads = filter == EVFILT_READ;
    const std::optional<void*> udata = reads ? filters_[descriptor].read : filters_[descriptor].write;
    const std::uint32_t ends = EPOLLHUP | (reads ? EPOLLRDHUP : 0U);
    if (!udata || (ready.events & (ends | EPOLLERR | (reads ? EPOLLIN : EPOLLOUT))) == 0) return false;

    int amount = 1;  // For a listener and for room to write, Linux says only that there is some.
    if (reads) ::ioctl(descriptor, FIONREAD, &amount);
    event = {static_cast<std::uintptr_t>(descriptor), filter, 0, 0, amount, *udata};
    if ((ready.events & ends) != 0) event.flags = EV_EOF;
    return true;
  }

  int epoll_;
  std::unordered_map<int, Filters> filters_;
  std::vector<epoll_event> found_;
  short order_[2] = {EVFILT_READ, EVFILT_WRITE};
};

// A queue is closed with a plain `close`, so its entry stays until its number is a queue's again.
std::mutex queues_mutex;
std::unordered_map<int, std::unique_ptr<Queue>> queues;

Queue* find_queue(int descriptor) {
  const std::lock_guard lock(queues_mutex);
  const auto found = queues.find(descriptor);
  return found == queues.end() || ::fcntl(descriptor, F_GETFD) < 0 ? nullptr : found->second.get();
}

/// macOS refuses more than a hundred million seconds.
bool is_valid(const timespec& timeout) {
  return timeout.tv_sec >= 0 && timeout.tv_sec <= 100'000'000 && timeout.tv_nsec >= 0 &&
         timeout.tv_nsec < 1'000'000'000;
}

int fail(int error) {
  errno = error;
  return -1;
}

}  // namespace

int kqueue() {
  const int epoll = ::epoll_create1(EPOLL_CLOEXEC);
  if (epoll < 0) return -1;
  const std::lock_guard lock(queues_mutex);
  queues[epoll] = std::make_unique<Queue>(epoll);
  return epoll;
}

#pragma GCC diagnostic ignored "-Wshadow"

int kevent(int queue, const Kevent* changes, int change_count, Kevent* events, int event_count,
           const timespec* timeout) {
  Queue* const state = find_queue(queue);
  if (state == nullptr) return fail(EBADF);
  if (change_count < 0 || event_count < 0 || (timeout != nullptr && !is_valid(*timeout))) return fail(EINVAL);
  if ((change_count > 0 && changes == nullptr) || (event_count > 0 && events == nullptr)) return fail(EFAULT);

  int failures = 0;
  for (Kevent change : std::span(changes, static_cast<std::size_t>(change_count))) {
    change.data = state->apply(change);
    if (change.data == 0) continue;
    if (failures == event_count) return fail(static_cast<int>(change.data));
    change.flags = EV_ERROR;
    events[failures++] = change;
  }
  if (failures > 0 || event_count == 0) return failures;
  return state->wait({events, static_cast<std::size_t>(event_count)}, timeout);
}
