#pragma once

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <system_error>
#include <utility>

#include <liburing.h>

#include <loopyard/detail/socket_calls.hpp>
#include <loopyard/poller.hpp>

namespace loopyard::uring {

struct Completion {
  std::uint64_t tag;
  int result;
  std::uint32_t flags;

  [[nodiscard]] bool is_last() const noexcept { return (flags & IORING_CQE_F_MORE) == 0; }
  [[nodiscard]] Errno error() const noexcept { return result < 0 ? -result : 0; }
};

/// The queues of requests and completions. The system works on them only while this thread is inside `enter`.
class Ring {
 public:
  /// Throws, with the likely cause and its remedy. `buffers` must outlive the ring.
  Ring(unsigned queue_size, io_uring_buf_reg buffers) : Ring(queue_size) {
    check("io_uring_register", -io_uring_register_buf_ring(&ring_, &buffers, 0));
    check("io_uring_enter", enter(PollTimeout(Duration::zero())));
  }
  Ring(const Ring&) = delete;
  Ring& operator=(const Ring&) = delete;
  ~Ring() { close(); }

  /// An entry to fill, which the next `enter` submits. Null if the queue is full and the system takes none of it.
  [[nodiscard]] io_uring_sqe* next_entry() noexcept {
    if (!open_) return nullptr;
    if (io_uring_sq_space_left(&ring_) == 0) io_uring_submit(&ring_);
    return io_uring_get_sqe(&ring_);
  }

  /// A header for the next entry, which the system copies on submission. Null as for `next_entry`.
  [[nodiscard]] detail::GatheredSend* next_header() noexcept {
    if (!open_) return nullptr;
    if (headers_used_ == headers_.size() || io_uring_sq_space_left(&ring_) == 0) io_uring_submit(&ring_);
    if (io_uring_sq_ready(&ring_) == 0) headers_used_ = 0;
    return headers_used_ < headers_.size() ? &headers_[headers_used_++] : nullptr;
  }

  /// Submits, and waits for a completion, in one system call. Returns only an error that the ring cannot outlive.
  [[nodiscard]] Errno enter(PollTimeout timeout) noexcept {
    __kernel_timespec storage{};
    io_uring_cqe* first = nullptr;
    const int result = timeout.is_zero() ? io_uring_submit_and_get_events(&ring_)
                       : timeout.is_forever()
                           ? io_uring_submit_and_wait(&ring_, 1)
                           : io_uring_submit_and_wait_timeout(&ring_, &first, 1, timeout.exact(storage), nullptr);
    return result >= 0 || result == -ETIME || result == -EBUSY || detail::is_transient(-result) ? 0 : -result;
  }

  /// Passes up to `limit` of the completions that are there now to `handle`, which may submit. Returns how many.
  template <class Handle>
  unsigned drain(unsigned limit, Handle handle) noexcept {
    const unsigned count = std::min(limit, io_uring_cq_ready(&ring_));
    for (unsigned done = 0; done < count; ++done) {
      const io_uring_cqe& entry = ring_.cq.cqes[*ring_.cq.khead & ring_.cq.ring_mask];
      const Completion completion{entry.user_data, entry.res, entry.flags};
      io_uring_cq_advance(&ring_, 1);
      handle(completion);
    }
    return count;
  }

  /// Abandons every request.
  void close() noexcept {
    if (std::exchange(open_, false)) io_uring_queue_exit(&ring_);
  }

 private:
  explicit Ring(unsigned queue_size) {
    io_uring_params parameters{};
    parameters.flags =
        IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN | IORING_SETUP_SUBMIT_ALL | IORING_SETUP_CQSIZE;
    parameters.cq_entries = 8 * queue_size;  // Any more wait in the system, in order.
    check("io_uring_setup", -io_uring_queue_init_params(queue_size, &ring_, &parameters));
  }

  static void check(const char* call, Errno error) {
    if (error == 0) return;
    throw std::runtime_error(std::string(call) + " failed: " + std::generic_category().message(error) + advice(error));
  }

  static const char* advice(Errno error) noexcept {
    switch (error) {
      case EPERM:
      case EACCES:
        return "; allow io_uring in the container's seccomp profile and the kernel.io_uring_disabled setting";
      case ENOSYS:
        return "; this kernel has no io_uring, or a seccomp profile hides it";
      case EINVAL:
        return "; this transport needs Linux 6.1 or later";
      case ENOMEM:
        return "; raise the limit on locked memory (ulimit -l), or lower the queue_size option";
      case EMFILE:
        return "; raise the limit on open files (ulimit -n)";
      default:
        return "";
    }
  }

  io_uring ring_{};
  bool open_ = true;
  std::size_t headers_used_ = 0;
  std::array<detail::GatheredSend, 64> headers_;
};

}  // namespace loopyard::uring
