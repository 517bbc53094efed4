#pragma once

#include <unistd.h>

#include <string>
#include <string_view>

#include "common/address.hpp"

namespace bench {

/// The other end of a contender's client: a server with blocking calls, on the caller's thread.
class Partner {
 public:
  Partner() = default;
  Partner(const Partner&) = delete;
  Partner& operator=(const Partner&) = delete;
  ~Partner() {
    close(connection_);
    close(listener_);
  }

  [[nodiscard]] const Address& address() const { return address_; }
  [[nodiscard]] bool is_connected() const { return connection_ >= 0; }

  /// Closes the last connection, and waits for the next.
  void accept() {
    if (is_connected()) close(connection_);
    connection_ = checked(::accept(listener_, nullptr, nullptr), "accept");
  }

  void expect(std::string_view bytes) {
    while (!bytes.empty()) {
      const ssize_t size = checked(recv(connection_, room_.data(), std::min(room_.size(), bytes.size()), 0), "recv");
      const std::string_view received(room_.data(), static_cast<std::size_t>(size));
      if (received.empty() || !bytes.starts_with(received)) throw std::runtime_error("the client sent wrong bytes");
      bytes.remove_prefix(received.size());
    }
  }

  void send(std::string_view bytes) const { checked(::send(connection_, bytes.data(), bytes.size(), 0), "send"); }

 private:
  Address address_{"127.0.0.1:0"};
  int listener_ = address_.bind_socket(SOCK_STREAM);
  int connection_ = -1;
  std::string room_ = std::string(256 * 1024, '\0');
};

}  // namespace bench
