#include "loop/waker.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#ifdef __linux__
#include <sys/eventfd.h>
#endif

#include "support/timed_wait.hpp"

namespace loopyard::detail {
namespace {

bool open_ends(std::array<int, 2>& ends) {
#ifdef __linux__
  ends.fill(::eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC));
  return ends[0] >= 0;
#else
  if (::pipe(ends.data()) != 0) return false;
  for (const int end : ends) {
    ::fcntl(end, F_SETFL, O_NONBLOCK);
    ::fcntl(end, F_SETFD, FD_CLOEXEC);
  }
  return true;
#endif
}

}  // namespace

void Waker::signal() noexcept {
  signals_.fetch_add(1, std::memory_order_relaxed);
  {
    const std::lock_guard lock(mutex_);
    pending_ = true;
    if (ends_[1] >= 0) {
      // A full descriptor is readable already.
      const std::uint64_t one = 1;
      [[maybe_unused]] const auto written = ::write(ends_[1], &one, sizeof one);
    }
  }
  signalled_.notify_one();
}

void Waker::sleep(Duration timeout) noexcept {
  if (timeout <= Duration::zero()) return;
  std::unique_lock lock(mutex_);
  wait_towards(signalled_, lock, after(std::chrono::steady_clock::now(), timeout), [this] { return pending_; });
  pending_ = false;
}

int Waker::open_descriptor() {
  const std::lock_guard lock(mutex_);
  if (ends_[0] < 0 && !open_ends(ends_)) {
    throw std::system_error(errno, std::generic_category(), "cannot open a wake-up descriptor");
  }
  return ends_[0];
}

void Waker::clear_descriptor() const noexcept {
  std::array<std::uint64_t, 16> signals;
  [[maybe_unused]] const auto taken = ::read(ends_[0], signals.data(), sizeof signals);
}

void Waker::close_descriptor() noexcept {
  const std::lock_guard lock(mutex_);
  if (ends_[0] >= 0) ::close(ends_[0]);
  if (ends_[1] != ends_[0]) ::close(ends_[1]);
  ends_.fill(-1);
}

}  // namespace loopyard::detail
