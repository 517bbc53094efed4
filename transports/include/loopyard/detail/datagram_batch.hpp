#pragma once

#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <span>

#include <loopyard/detail/packet_info.hpp>
#include <loopyard/detail/socket_calls.hpp>

namespace loopyard::detail {

#if defined(__linux__) || defined(__FreeBSD__)
using Message = mmsghdr;

inline ssize_t receive_messages(Descriptor socket, Message* messages, unsigned count) noexcept {
  return ::recvmmsg(socket, messages, count, MSG_DONTWAIT, nullptr);
}

inline ssize_t send_messages(Descriptor socket, Message* messages, unsigned count) noexcept {
  return ::sendmmsg(socket, messages, count, send_flags);
}
#else
struct Message {
  msghdr msg_hdr;
  std::size_t msg_len;
};

/// Like `recvmmsg` and `sendmmsg`: how many went through, or -1 if the first failed.
template <class Call>
ssize_t each_message(Message* messages, unsigned count, Call call) noexcept {
  for (unsigned done = 0; done < count; ++done) {
    const ssize_t size = call(&messages[done].msg_hdr);
    if (size < 0) return done == 0 ? size : static_cast<ssize_t>(done);
    messages[done].msg_len = static_cast<std::size_t>(size);
  }
  return count;
}

inline ssize_t receive_messages(Descriptor socket, Message* messages, unsigned count) noexcept {
  return each_message(messages, count, [socket](msghdr* header) { return ::recvmsg(socket, header, 0); });
}

inline ssize_t send_messages(Descriptor socket, Message* messages, unsigned count) noexcept {
  return each_message(messages, count, [socket](msghdr* header) { return ::sendmsg(socket, header, send_flags); });
}
#endif

inline constexpr unsigned datagram_batch_size = 32;

/// What one message's header points to.
struct Envelope {
  iovec vector;
  SystemAddress peer;
  ControlBuffer control;
};

/// Receives datagrams a batch at a time. It is large, but only the pages that datagrams reach become resident.
class DatagramReceiver {
 public:
  DatagramReceiver() noexcept {
    for (std::size_t index = 0; index < datagram_batch_size; ++index) {
      envelopes_[index].vector = {&payloads_[index * stride], max_size};
      msghdr& header = messages_[index].msg_hdr;
      header = {};
      header.msg_name = &envelopes_[index].peer.any;
      header.msg_iov = &envelopes_[index].vector;
      header.msg_iovlen = 1;
      header.msg_control = envelopes_[index].control.bytes.data();
    }
  }
  DatagramReceiver(const DatagramReceiver&) = delete;
  DatagramReceiver& operator=(const DatagramReceiver&) = delete;

  /// Replaces the last batch with one of `count` datagrams.
  [[nodiscard]] Errno receive(Descriptor socket, std::size_t& count) noexcept {
    for (Message& message : std::span(messages_).first(used_)) {
      message.msg_hdr.msg_namelen = sizeof(sockaddr_un);
      message.msg_hdr.msg_controllen = sizeof(ControlBuffer);
    }
    const ssize_t received = receive_messages(socket, messages_.data(), datagram_batch_size);
    count = used_ = received < 0 ? 0 : static_cast<std::size_t>(received);
    return error_of(received);
  }

  /// Describes one of the batch in `datagram`, whose `local` already has the socket's family and port.
  void describe(std::size_t index, Datagram& datagram) noexcept {
    msghdr& header = messages_[index].msg_hdr;
    envelopes_[index].peer.size = header.msg_namelen;
    datagram.data = {&payloads_[index * stride], static_cast<std::size_t>(messages_[index].msg_len)};
    datagram.peer = envelopes_[index].peer.to_address();
    datagram.truncated = (header.msg_flags & MSG_TRUNC) != 0;
    read_destination(header, datagram.local);
  }

 private:
  static constexpr std::size_t max_size = 64 * 1024;
  static constexpr std::size_t stride = max_size + 128;  // Keeps the payloads out of each other's cache sets.

  std::size_t used_ = datagram_batch_size;  // Headers whose sizes the system has overwritten.
  std::array<Message, datagram_batch_size> messages_;
  std::array<Envelope, datagram_batch_size> envelopes_;
  std::array<std::byte, datagram_batch_size * stride> payloads_;
};

/// False if no system would take the datagram's address.
[[nodiscard]] inline bool address_message(Message& message, Envelope& envelope, const Datagram& datagram) noexcept {
  message = {};
  envelope.vector = to_iovec(datagram.data);
  message.msg_hdr.msg_iov = &envelope.vector;
  message.msg_hdr.msg_iovlen = 1;
  write_source(message.msg_hdr, envelope.control, datagram.local);
  if (datagram.peer.family == Family::none) return true;
  if (!envelope.peer.assign(datagram.peer)) return false;
  message.msg_hdr.msg_name = &envelope.peer.any;
  message.msg_hdr.msg_namelen = envelope.peer.size;
  return true;
}

/// Sends until one fails or the socket is full, which makes the result in flight.
[[nodiscard]] inline SendResult send_batches(Descriptor socket, std::span<const Datagram> datagrams) noexcept {
  std::array<Message, datagram_batch_size> messages;
  std::array<Envelope, datagram_batch_size> envelopes;
  std::size_t done = 0;
  while (done < datagrams.size()) {
    const std::size_t limit = std::min<std::size_t>(datagrams.size() - done, datagram_batch_size);
    unsigned count = 0;
    while (count < limit && address_message(messages[count], envelopes[count], datagrams[done + count])) ++count;
    if (count == 0) return {.count = done, .error = EINVAL};

    ssize_t sent = send_messages(socket, messages.data(), count);
    if (error_of(sent) == EISCONN) {  // BSD takes no address on a connected socket, not even the peer's.
      messages[0].msg_hdr.msg_name = nullptr;
      messages[0].msg_hdr.msg_namelen = 0;
      sent = send_messages(socket, messages.data(), 1);
    }
    if (const Errno error = error_of(sent); error != 0) {
      return is_transient(error) ? SendResult{.count = done, .in_flight = true} : SendResult{done, error};
    }
    done += static_cast<std::size_t>(sent);
  }
  return {.count = done};
}

}  // namespace loopyard::detail
