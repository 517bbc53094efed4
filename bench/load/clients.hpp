#pragma once

#include <poll.h>
#include <unistd.h>

#include <chrono>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "common/address.hpp"
#include "load/payloads.hpp"
#include "load/tls_stream.hpp"

namespace bench {

using Clock = std::chrono::steady_clock;

struct Habits {
  int socket_type = SOCK_STREAM;
  bool reconnect = false;  ///< A new connection for every request.
  bool sleep = false;      ///< Wait in `poll` when there is nothing to do, instead of spinning.
  bool tls = false;
  bool upgrades = false;    ///< To a WebSocket, before the first request.
  bool skips_head = false;  ///< Each reply is an HTTP response.
};

/// Connections that each keep one request in flight and compare its reply with it.
///
/// They are tried in turn, with no poller. A round trip then costs this side one send and one receive, which is
/// less than it costs any server, and the server never pays to wake this side.
class Clients {
 public:
  Clients(const Address& server, Payloads payloads, Habits habits)
      : server_(server), payloads_(std::move(payloads)), habits_(habits) {}
  Clients(const Clients&) = delete;
  Clients& operator=(const Clients&) = delete;
  ~Clients() {
    for (const Client& client : clients_) close(client.fd);
  }

  /// Opens `count` more connections and completes one exchange on each, few enough at a time for any listen backlog.
  void add(std::size_t count) {
    while (count > 0) {
      const std::size_t batch = std::min<std::size_t>(count, 100);
      for (std::size_t i = 0; i < batch; ++i) clients_.push_back({.fd = connect_socket(), .serial = clients_.size()});
      exchange(std::span(clients_).last(batch), {});
      count -= batch;
    }
  }

  /// Sends requests for `duration`, waits for the last replies, and returns the time of every round trip.
  std::span<Clock::duration> run(Clock::duration duration) {
    exchange(clients_, duration);
    return round_trips_;
  }

 private:
  struct Client {
    int fd = -1;
    std::size_t serial = 0;
    std::string_view unsent{};
    std::string_view awaited{};
    bool awaits_head = false;
    Clock::time_point started{};
    std::optional<TlsStream> tls{};
  };

  void exchange(std::span<Client> clients, Clock::duration duration) {
    round_trips_.clear();
    const Clock::time_point stop = Clock::now() + duration;
    for (Client& client : clients) start_request(client, Clock::now());
    while (round_trips_.size() < started_) {
      bool progressed = false;
      for (Client& client : clients) {
        if (!client.unsent.empty()) progressed |= send_some(client);
        if (client.awaited.empty() || !receive_some(client)) continue;
        progressed = true;
        if (!client.awaited.empty()) continue;
        const Clock::time_point now = Clock::now();
        round_trips_.push_back(now - client.started);
        if (now < stop) start_request(client, now);
      }
      if (progressed) continue;
      if (Clock::now() > stop + std::chrono::seconds(20)) throw std::runtime_error("a reply never came");
      if (habits_.sleep) sleep_until_ready(clients);
    }
    started_ = 0;
  }

  void start_request(Client& client, Clock::time_point now) {
    if (habits_.reconnect) {
      close(std::exchange(client.fd, -1));
      client.fd = connect_socket();
    }
    if (habits_.tls && (habits_.reconnect || !client.tls)) client.tls.emplace(client.fd);
    ++started_;
    client.started = now;
    const Payloads::Exchange next = payloads_[client.serial++];
    client.unsent = next.request;
    client.awaited = next.reply;
    client.awaits_head = habits_.skips_head;
    send_some(client);
  }

  static bool send_some(Client& client) {
    const ssize_t sent = client.tls
                             ? client.tls->send(client.unsent)
                             : send(client.fd, client.unsent.data(), client.unsent.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0 && errno == EAGAIN) return false;
    client.unsent.remove_prefix(static_cast<std::size_t>(checked(sent, "send")));
    return true;
  }

  bool receive_some(Client& client) {
    const ssize_t received =
        client.tls ? client.tls->receive(buffer_) : recv(client.fd, buffer_.data(), buffer_.size(), MSG_DONTWAIT);
    if (received < 0 && errno == EAGAIN) return false;
    std::string_view reply(buffer_.data(), static_cast<std::size_t>(checked(received, "recv")));
    if (reply.empty()) throw std::runtime_error("the server closed a connection before it replied");
    if (std::exchange(client.awaits_head, false)) reply = after_head(reply, "HTTP/1.1 200");
    if (!client.awaited.starts_with(reply)) throw std::runtime_error("a reply differs from its request");
    client.awaited.remove_prefix(reply.size());
    return true;
  }

  /// Every server here writes a head in one piece.
  static std::string_view after_head(std::string_view response, std::string_view status) {
    const std::size_t end = response.find("\r\n\r\n");
    if (!response.starts_with(status) || end == std::string_view::npos) throw std::runtime_error("a wrong HTTP head");
    return response.substr(end + 4);
  }

  void upgrade(int fd) {
    constexpr std::string_view request =
        "GET /ws HTTP/1.1\r\nHost: bench\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
        "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: c2l4dGVlbiBsZXR0ZXJzIQ==\r\n\r\n";
    checked(send(fd, request.data(), request.size(), MSG_NOSIGNAL), "send");
    const ssize_t received = checked(recv(fd, buffer_.data(), buffer_.size(), 0), "recv");
    after_head({buffer_.data(), static_cast<std::size_t>(received)}, "HTTP/1.1 101");
  }

  void sleep_until_ready(std::span<const Client> clients) {
    watched_.clear();
    for (const Client& client : clients) {
      if (client.awaited.empty()) continue;
      watched_.push_back({client.fd, static_cast<short>(client.unsent.empty() ? POLLIN : POLLIN | POLLOUT), 0});
    }
    checked(poll(watched_.data(), watched_.size(), 1000), "poll");
  }

  [[nodiscard]] int connect_socket() {
    const int fd = server_.open_socket(habits_.socket_type);
    reset_at_close(fd);
    checked(connect(fd, server_.data(), server_.size()), "connect");
    if (habits_.upgrades) upgrade(fd);
    return fd;
  }

  Address server_;
  Payloads payloads_;
  Habits habits_;
  std::vector<Client> clients_;
  std::size_t started_ = 0;
  std::vector<Clock::duration> round_trips_;
  std::vector<pollfd> watched_;
  std::vector<char> buffer_ = std::vector<char>(256 * 1024);
};

}  // namespace bench
