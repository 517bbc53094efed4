// The floor: one receive and one send a burst, and no epoll_ctl while the socket takes what it is given.

#include <sys/epoll.h>
#include <unistd.h>

#include <array>
#include <vector>

#include "servers/peer.hpp"

namespace bench {
namespace {

class StreamServer {
 public:
  StreamServer(int listener, Service service) : listener_(listener), service_(service) {
    watch(EPOLL_CTL_ADD, listener_, EPOLLIN);
  }

  [[noreturn]] void run() {
    std::array<epoll_event, 1024> events{};
    for (;;) {
      const int count = epoll_wait(poller_, events.data(), events.size(), -1);
      std::for_each_n(events.begin(), std::max(count, 0), [this](const epoll_event& event) { handle(event.data.fd); });
    }
  }

 private:
  struct Connection {
    FrameBatcher frames;
    std::string refused;  // While this holds bytes the socket is watched for writing only.
    std::size_t refused_sent = 0;
  };

  void handle(int fd) {
    if (fd == listener_) return accept_one();
    Connection& connection = connections_[static_cast<std::size_t>(fd)];
    if (connection.refused.empty() ? echo(fd, connection) : send_refused(fd, connection)) return;
    connection = {};
    close(fd);
  }

  void accept_one() {
    const int fd = accept4(listener_, nullptr, nullptr, SOCK_NONBLOCK);
    if (fd < 0) return;
    connections_.resize(std::max(connections_.size(), static_cast<std::size_t>(fd) + 1));
    watch(EPOLL_CTL_ADD, fd, EPOLLIN);
  }

  /// This and `send_refused` return whether the connection lives on.
  bool echo(int fd, Connection& connection) {
    const ssize_t received = recv(fd, input_.data(), input_.size(), 0);
    if (received <= 0) return received < 0 && errno == EAGAIN;
    std::string_view reply(input_.data(), static_cast<std::size_t>(received));
    if (service_ != Service::echo) reply = connection.frames.reply_to(service_, reply, output_);
    if (reply.empty()) return true;
    const ssize_t sent = send(fd, reply.data(), reply.size(), 0);
    if (sent == std::ssize(reply)) return true;
    connection.refused = reply.substr(static_cast<std::size_t>(std::max<ssize_t>(sent, 0)));
    connection.refused_sent = 0;
    watch(EPOLL_CTL_MOD, fd, EPOLLOUT);
    return true;
  }

  bool send_refused(int fd, Connection& connection) {
    const auto rest = std::string_view(connection.refused).substr(connection.refused_sent);
    const ssize_t sent = send(fd, rest.data(), rest.size(), 0);
    if (sent < 0) return errno == EAGAIN;
    connection.refused_sent += static_cast<std::size_t>(sent);
    if (sent < std::ssize(rest)) return true;
    connection.refused.clear();
    watch(EPOLL_CTL_MOD, fd, EPOLLIN);
    return true;
  }

  void watch(int operation, int fd, std::uint32_t events) const {
    epoll_event event{.events = events, .data = {.fd = fd}};
    checked(epoll_ctl(poller_, operation, fd, &event), "epoll_ctl");
  }

  int poller_ = checked(epoll_create1(0), "epoll_create1");
  int listener_;
  Service service_;
  std::vector<Connection> connections_;  // By descriptor.
  std::vector<char> input_ = std::vector<char>(256 * 1024);
  std::string output_;
};

/// One socket needs no poller: block for the first datagram, and move a batch with each call.
[[noreturn]] void serve_datagrams(int fd) {
  constexpr unsigned batch = 32;
  struct Slot {
    sockaddr_in sender;
    iovec span;
    std::array<char, 65536> bytes;
  };
  std::vector<Slot> slots(batch);
  std::array<mmsghdr, batch> headers{};
  checked(fcntl(fd, F_SETFL, 0), "fcntl");
  for (unsigned used = batch;;) {
    for (unsigned i = 0; i < used; ++i) {
      slots[i].span = {slots[i].bytes.data(), slots[i].bytes.size()};
      headers[i].msg_hdr = {&slots[i].sender, sizeof(sockaddr_in), &slots[i].span, 1, nullptr, 0, 0};
    }
    used = static_cast<unsigned>(checked(recvmmsg(fd, headers.data(), batch, MSG_WAITFORONE, nullptr), "recvmmsg"));
    for (unsigned i = 0; i < used; ++i) slots[i].span.iov_len = headers[i].msg_len;
    checked(sendmmsg(fd, headers.data(), used, 0), "sendmmsg");
  }
}

void serve(const ServerArguments& arguments, int fd) {
  if (arguments.service == Service::udp) serve_datagrams(fd);
  StreamServer(fd, arguments.service).run();
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return bench::peer_main(argc, argv, bench::serve); }
