#pragma once

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <cassert>
#include <cerrno>
#include <span>
#include <utility>

#include <loopyard/detail/system_address.hpp>
#include <loopyard/transport.hpp>

// The socket calls that differ between systems, or whose results need reading with care. None blocks.
namespace loopyard::detail {

#ifdef MSG_NOSIGNAL
inline constexpr int send_flags = MSG_NOSIGNAL;
#else
inline constexpr int send_flags = 0;  // `make_safe` sets SO_NOSIGPIPE instead.
#endif

/// The error of a call that has just returned `result`.
[[nodiscard]] inline Errno error_of(ssize_t result) noexcept { return result < 0 ? errno : 0; }

/// True of errors that mean only "not now".
[[nodiscard]] inline bool is_transient(Errno error) noexcept { return error == EAGAIN || error == EINTR; }

inline Errno set_integer(Descriptor socket, int level, int name, int value) noexcept {
  return error_of(::setsockopt(socket, level, name, &value, sizeof(value)));
}

inline Errno get_integer(Descriptor socket, int level, int name, int& value) noexcept {
  socklen_t size = sizeof(value);
  return error_of(::getsockopt(socket, level, name, &value, &size));
}

/// Returns the socket's pending error, which the system then forgets.
[[nodiscard]] inline Errno take_error(Descriptor socket) noexcept {
  Errno pending = 0;
  const Errno error = get_integer(socket, SOL_SOCKET, SO_ERROR, pending);
  return error != 0 ? error : pending;
}

[[nodiscard]] inline bool is_readable(Descriptor socket) noexcept {
  pollfd question{socket, POLLIN, 0};
  return ::poll(&question, 1, 0) > 0;
}

/// Keeps a socket from blocking, raising SIGPIPE and passing to child programs.
[[nodiscard]] inline Errno make_safe(Descriptor socket) noexcept {
  const int flags = ::fcntl(socket, F_GETFL);
  if (flags < 0 || ::fcntl(socket, F_SETFL, flags | O_NONBLOCK) < 0) return errno;
#ifdef SO_NOSIGPIPE
  set_integer(socket, SOL_SOCKET, SO_NOSIGPIPE, 1);  // Fails on a socket that is already reset, as its reads will.
#endif
  return error_of(::fcntl(socket, F_SETFD, FD_CLOEXEC));
}

#if defined(SOCK_NONBLOCK) && defined(SOCK_CLOEXEC)
inline constexpr int safe_socket_flags = SOCK_NONBLOCK | SOCK_CLOEXEC;

[[nodiscard]] inline Errno open_socket(int domain, int type, Descriptor& opened) noexcept {
  opened = ::socket(domain, type | safe_socket_flags, 0);
  return error_of(opened);
}

[[nodiscard]] inline Errno accept_socket(Descriptor listener, Descriptor& accepted, SystemAddress& peer) noexcept {
  accepted = ::accept4(listener, &peer.any, &peer.size, safe_socket_flags);
  return error_of(accepted);
}
#else
[[nodiscard]] inline Errno make_safe_or_close(Descriptor& socket) noexcept {
  if (socket < 0) return errno;
  const Errno error = make_safe(socket);
  if (error != 0) ::close(std::exchange(socket, no_descriptor));
  return error;
}

[[nodiscard]] inline Errno open_socket(int domain, int type, Descriptor& opened) noexcept {
  opened = ::socket(domain, type, 0);
  return make_safe_or_close(opened);
}

[[nodiscard]] inline Errno accept_socket(Descriptor listener, Descriptor& accepted, SystemAddress& peer) noexcept {
  accepted = ::accept(listener, &peer.any, &peer.size);
  return make_safe_or_close(accepted);
}
#endif

/// True if an accept failed only because there was nothing to take, or its connection died in the queue.
[[nodiscard]] inline bool is_missed_accept(Errno error) noexcept {
  return is_transient(error) || error == ECONNABORTED || error == EPROTO;
}

/// Begins a connect, or asks after one begun earlier. Returns its outcome, or EINPROGRESS.
[[nodiscard]] inline Errno start_connect(Descriptor socket, const Address& peer) noexcept {
  SystemAddress address;
  if (!address.assign(peer)) return EINVAL;
  const Errno error = error_of(::connect(socket, &address.any, address.size));
  if (error == EISCONN) return 0;
  if (error == EALREADY || error == EINTR) return EINPROGRESS;
  if (error != EINVAL) return error;
  const Errno earlier = take_error(socket);  // BSD's answer to a second try, after the first has failed.
  return earlier != 0 ? earlier : error;
}

[[nodiscard]] inline std::size_t total_size(std::span<const ByteView> pieces) noexcept {
  std::size_t total = 0;
  for (const ByteView piece : pieces) total += piece.size();
  return total;
}

[[nodiscard]] inline iovec to_iovec(ByteView bytes) noexcept {
  return {const_cast<std::byte*>(bytes.data()), bytes.size()};
}

/// The header of a gathered send. It points into itself, so it stays where it was filled.
struct GatheredSend {
  msghdr header;
  std::array<iovec, max_send_pieces> vectors;

  void fill(std::span<const ByteView> pieces) noexcept {
    assert(pieces.size() <= max_send_pieces);
    std::transform(pieces.begin(), pieces.end(), vectors.begin(), to_iovec);
    header = {};
    header.msg_iov = vectors.data();
    header.msg_iovlen = static_cast<decltype(header.msg_iovlen)>(pieces.size());
  }
};

[[nodiscard]] inline SendResult send_pieces(Descriptor socket, std::span<const ByteView> pieces) noexcept {
  if (pieces.empty()) return {};
  ssize_t sent = 0;
  if (pieces.size() == 1) {
    sent = ::send(socket, pieces[0].data(), pieces[0].size(), send_flags);
  } else {
    GatheredSend gathered;
    gathered.fill(pieces);
    sent = ::sendmsg(socket, &gathered.header, send_flags);
  }
  if (sent >= 0) return {.count = static_cast<std::size_t>(sent)};
  return {.error = is_transient(errno) ? 0 : errno};
}

}  // namespace loopyard::detail
