#pragma once

#include <cstddef>
#include <deque>
#include <vector>

#include "channel/channel_core.hpp"

namespace loopyard::detail {

/// A UDP socket. An error belongs to one datagram: it is reported, and the rest carry on. [loop thread]
class DatagramSocket final : public ChannelCore {
 public:
  explicit DatagramSocket(Ref<Profile> profile) noexcept
      : ChannelCore(SocketRole::datagram, no_descriptor, std::move(profile), {}) {}

  [[nodiscard]] const MessageType& wire_type() const noexcept override { return message_type<Datagram>; }
  void write_bytes(ByteView data) noexcept override { write_datagram({data}); }
  void write_datagram(const Datagram& datagram) noexcept override;
  void perform(Event operation, const void* payload) noexcept override;

 private:
  /// A promise for the datagram with this number.
  struct Mark {
    std::uint64_t number;
    Promise<void> written;
  };

  struct Rejection {
    std::uint64_t number;
    Errno error;
  };

  void on_datagram(const Datagram& datagram) noexcept override;
  void on_read_complete() noexcept override;
  void on_read_error(Errno error) noexcept override;
  void on_sent(std::size_t count, Errno error) noexcept override;

  void advance() noexcept override;
  void forget_transport() noexcept override { in_flight_ = false; }
  void discard_output(std::error_code why) noexcept override;
  [[nodiscard]] bool wants_input() const noexcept override { return is_reading() && held_.empty(); }

  [[nodiscard]] std::size_t queued() const noexcept { return payloads_.size() + queue_.size() * sizeof(Datagram); }
  void send_queued() noexcept;
  void report_outcomes() noexcept;

  std::vector<Datagram> queue_;      // their views have only the right size until they are sent
  std::vector<std::byte> payloads_;  // one after another
  std::uint64_t finished_ = 0;       // datagrams sent or rejected so far; the first is number 1
  std::deque<Mark> marks_;
  std::deque<Rejection> rejections_;
  std::deque<Datagram::Owned> held_;
  bool in_flight_ = false;
  bool in_burst_ = false;
};

}  // namespace loopyard::detail
