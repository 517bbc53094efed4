#pragma once

#include <fcntl.h>

#include <cerrno>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

#include <openssl/ssl.h>

#include "common/program.hpp"

namespace bench {

/// A client's TLS on a socket, with calls that answer as `send` and `recv` do. The first makes a full handshake.
/// It checks no certificate, which would slow only this side.
class TlsStream {
 public:
  explicit TlsStream(int fd) {
    static SSL_CTX* const context = SSL_CTX_new(TLS_client_method());
    ssl_.reset(SSL_new(context));
    checked(fcntl(fd, F_SETFL, O_NONBLOCK), "fcntl");
    if (!ssl_ || SSL_set_fd(ssl_.get(), fd) != 1) throw std::runtime_error("cannot start TLS");
    // What browsers use. Systems differ in their first choice, and a slow one would hide all else in a handshake.
    if (SSL_set1_groups_list(ssl_.get(), std::string("X25519").data()) != 1) throw Unsupported("no X25519");
    SSL_set_mode(ssl_.get(), SSL_MODE_ENABLE_PARTIAL_WRITE);
    SSL_set_read_ahead(ssl_.get(), 1);
    SSL_set_connect_state(ssl_.get());
  }

  ssize_t send(std::string_view bytes) {
    const std::size_t size = bytes.size();
    while (!bytes.empty()) {
      const ssize_t sent = outcome(SSL_write(ssl_.get(), bytes.data(), static_cast<int>(bytes.size())));
      if (sent < 0) break;
      bytes.remove_prefix(static_cast<std::size_t>(sent));
    }
    return bytes.size() == size ? -1 : static_cast<ssize_t>(size - bytes.size());
  }

  ssize_t receive(std::span<char> room) {
    return outcome(SSL_read(ssl_.get(), room.data(), static_cast<int>(room.size())));
  }

 private:
  ssize_t outcome(int result) {
    if (result > 0) return result;
    const int error = SSL_get_error(ssl_.get(), result);
    if (error != SSL_ERROR_WANT_READ && error != SSL_ERROR_WANT_WRITE) throw std::runtime_error("TLS failed");
    errno = EAGAIN;
    return -1;
  }

  std::unique_ptr<SSL, void (*)(SSL*)> ssl_{nullptr, SSL_free};
};

}  // namespace bench
