#pragma once

#include <sched.h>
#include <sys/socket.h>
#include <unistd.h>

#include <chrono>
#include <cstdint>
#include <string>
#include <utility>

#include "common/address.hpp"
#include "common/program.hpp"

namespace bench {

using Clock = std::chrono::steady_clock;
using Milliseconds = std::chrono::duration<double, std::milli>;

/// A blocking connection that sends numbers, and checks that the same come back.
class NumberedClient {
 public:
  NumberedClient(const std::string& server, std::uint64_t first) : sent_(first), received_(first) {
    const bench::Address address(server);
    checked(connect(socket_, address.data(), address.size()), "connect");
  }
  NumberedClient(const NumberedClient&) = delete;
  NumberedClient& operator=(const NumberedClient&) = delete;
  ~NumberedClient() {
    const linger reset{1, 0};  // leaves no port in TIME_WAIT
    setsockopt(socket_, SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
    close(socket_);
  }

  void send_next() {
    checked(send(socket_, &sent_, sizeof sent_, MSG_NOSIGNAL), "send");
    ++sent_;
  }

  void receive_next() {
    std::uint64_t number = 0;
    if (checked(recv(socket_, &number, sizeof number, MSG_WAITALL), "recv") != sizeof number || number != received_++) {
      throw std::runtime_error("a reply was lost, repeated or out of order");
    }
  }

  void round_trip() {
    send_next();
    receive_next();
  }

  [[nodiscard]] int socket() const { return socket_; }

 private:
  int socket_ = checked(::socket(AF_INET, SOCK_STREAM, 0), "socket");
  std::uint64_t sent_;
  std::uint64_t received_;
};

/// Takes `time` of the processor, as a handler with real work to do would.
inline void work_for(std::chrono::nanoseconds time) {
  const auto used = [] {
    timespec now{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
  };
  for (const auto until = used() + time; used() < until;) {
  }
}

}  // namespace bench
