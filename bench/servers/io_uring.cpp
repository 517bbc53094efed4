// A bare io_uring echo loop: multishot accept and receive, provided buffers, and one system call a turn.

#include <sys/mman.h>
#include <unistd.h>

#include <deque>
#include <memory>
#include <numeric>
#include <vector>

#include <liburing.h>

#include "servers/peer.hpp"

namespace bench {
namespace {

constexpr unsigned buffer_count = 4096;
constexpr unsigned buffer_size = 65536 + 64;  // The odd cache line keeps the buffers out of each other's cache sets.

class RingServer {
 public:
  RingServer() {
    io_uring_params parameters{};
    parameters.flags = IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN | IORING_SETUP_CQSIZE;
    parameters.cq_entries = 8 * buffer_count;
    if (const int status = io_uring_queue_init_params(buffer_count, &ring_, &parameters); status < 0) {
      throw Unsupported(std::string("no ring with DEFER_TASKRUN: ") + std::strerror(-status));
    }
    io_uring_buf_reg registration{};
    registration.ring_addr = reinterpret_cast<std::uintptr_t>(provided_);
    registration.ring_entries = buffer_count;
    check_status(io_uring_register_buf_ring(&ring_, &registration, 0), "io_uring_register_buf_ring");
    std::iota(spare_.begin(), spare_.end(), std::uint16_t{0});
  }

  [[noreturn]] void run(int listener) {
    accept_all(listener);
    for (;;) {
      provide_buffers();
      io_uring_submit_and_wait(&ring_, 1);
      unsigned head = 0;
      unsigned seen = 0;
      const io_uring_cqe* completion = nullptr;
      io_uring_for_each_cqe(&ring_, head, completion) {
        complete(*completion);
        ++seen;
      }
      io_uring_cq_advance(&ring_, seen);
    }
  }

 private:
  enum class Operation { accept, receive, send };

  struct Chunk {
    std::uint16_t buffer;
    unsigned size;
  };

  struct Connection {
    std::vector<Chunk> queue;  // Only the first is being sent, which keeps them in order.
    bool ended = false;
  };

  void complete(const io_uring_cqe& completion) {
    const auto fd = static_cast<int>(completion.user_data >> 8);
    const bool last = (completion.flags & IORING_CQE_F_MORE) == 0;
    switch (static_cast<Operation>(completion.user_data & 0xff)) {
      case Operation::accept:
        if (completion.res >= 0) on_accepted(completion.res);
        if (last) accept_all(fd);
        break;
      case Operation::receive:
        on_received(fd, completion, last);
        break;
      case Operation::send:
        on_sent(fd);
        break;
    }
  }

  void on_accepted(int fd) {
    connections_.resize(std::max(connections_.size(), static_cast<std::size_t>(fd) + 1));
    connection(fd).ended = false;
    ++open_;
    unarmed_.push_back(fd);
  }

  void on_received(int fd, const io_uring_cqe& completion, bool last) {
    std::vector<Chunk>& queue = connection(fd).queue;
    if ((completion.flags & IORING_CQE_F_BUFFER) != 0) {
      --offered_;
      queue.push_back({static_cast<std::uint16_t>(completion.flags >> IORING_CQE_BUFFER_SHIFT),
                       static_cast<unsigned>(std::max(completion.res, 0))});
      if (queue.size() == 1) send_or_close(fd);
    }
    if (!last) return;
    if (completion.res > 0 || completion.res == -ENOBUFS) return unarmed_.push_back(fd);
    connection(fd).ended = true;
    if (queue.empty()) send_or_close(fd);
  }

  /// A send is whole or its connection is dead, which the receive reports.
  void on_sent(int fd) {
    std::vector<Chunk>& queue = connection(fd).queue;
    spare_.push_back(queue.front().buffer);
    queue.erase(queue.begin());
    send_or_close(fd);
  }

  void send_or_close(int fd) {
    if (!connection(fd).queue.empty()) {
      const Chunk chunk = connection(fd).queue.front();
      io_uring_prep_send(submission(fd, Operation::send), fd, bytes(chunk.buffer), chunk.size, MSG_WAITALL);
    } else if (connection(fd).ended) {
      --open_;
      close(fd);
    }
  }

  /// Offers only what the connections can use, most recently used first, so that the buffers stay in the cache.
  void provide_buffers() {
    int added = 0;
    for (; offered_ < 2 * open_ + 16 && !spare_.empty(); ++offered_, spare_.pop_back()) {
      io_uring_buf_ring_add(provided_, bytes(spare_.back()), buffer_size, spare_.back(), buffer_count - 1, added++);
    }
    io_uring_buf_ring_advance(provided_, added);
    for (unsigned armed = 0; armed < offered_ && !unarmed_.empty(); ++armed, unarmed_.pop_front()) {
      io_uring_sqe* receive = submission(unarmed_.front(), Operation::receive);
      io_uring_prep_recv_multishot(receive, unarmed_.front(), nullptr, 0, 0);
      io_uring_sqe_set_flags(receive, IOSQE_BUFFER_SELECT);
      receive->buf_group = 0;
    }
  }

  void accept_all(int listener) {
    io_uring_prep_multishot_accept(submission(listener, Operation::accept), listener, nullptr, nullptr, 0);
  }

  io_uring_sqe* submission(int fd, Operation operation) {
    if (io_uring_sq_space_left(&ring_) == 0) check_status(io_uring_submit(&ring_), "io_uring_submit");
    io_uring_sqe* entry = io_uring_get_sqe(&ring_);
    io_uring_sqe_set_data64(entry, static_cast<std::uint64_t>(fd) << 8 | static_cast<std::uint64_t>(operation));
    return entry;
  }

  Connection& connection(int fd) { return connections_[static_cast<std::size_t>(fd)]; }
  char* bytes(std::size_t buffer) { return &memory_[buffer * buffer_size]; }

  // The ring of provided buffers must start on a page boundary. A failed mapping fails its registration.
  io_uring_buf_ring* provided_ = static_cast<io_uring_buf_ring*>(
      mmap(nullptr, buffer_count * sizeof(io_uring_buf), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  io_uring ring_{};
  std::unique_ptr<char[]> memory_ = std::make_unique_for_overwrite<char[]>(std::size_t{buffer_count} * buffer_size);
  std::vector<std::uint16_t> spare_ = std::vector<std::uint16_t>(buffer_count);
  std::vector<Connection> connections_;  // By descriptor.
  std::deque<int> unarmed_;              // Connections that wait for a receive to be submitted.
  unsigned offered_ = 0;
  unsigned open_ = 0;
};

void serve(const ServerArguments& arguments, int fd) {
  if (arguments.service != Service::echo) throw Unsupported("only stream echo is written for it");
  RingServer server;
  server.run(fd);
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return bench::peer_main(argc, argv, bench::serve); }
