#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <vector>

#include "channel/channel_core.hpp"
#include "channel/outbox.hpp"

namespace loopyard::detail {

/// A TCP or Unix-domain connection. Input and closing are in stream.cpp, sending in stream_output.cpp. [loop thread]
class Stream final : public ChannelCore {
 public:
  Stream(Descriptor descriptor, Ref<Profile> profile, const Address& peer) noexcept
      : ChannelCore(SocketRole::stream, descriptor, std::move(profile), peer) {}

  [[nodiscard]] const MessageType& wire_type() const noexcept override { return message_type<ByteView>; }
  void write_bytes(ByteView data) noexcept override;
  void perform(Event operation, const void* payload) noexcept override;

 private:
  enum class Input : std::uint8_t { open, ended, end_delivered };

  /// `broken` is a write error that has been dealt with.
  enum class Output : std::uint8_t { open, ending, ended, failed, broken };

  /// A promise, and the count of bytes sent at which it succeeds.
  struct Mark {
    std::uint64_t offset;
    Promise<void> written;
  };

  /// Exists only while there is output or the stream is closing, so that an idle one carries none of it.
  /// Its timer watches the peer's progress.
  struct Sending final : Timer {
    explicit Sending(Stream& owner) noexcept : stream(owner) {}
    void expire() noexcept override { stream.check_progress(); }

    Stream& stream;
    Outbox outbox;
    bool in_flight = false;
    bool is_lingering = false;  // only the peer's FIN is awaited
    std::uint64_t sent = 0;
    std::vector<Mark> marks;
    std::size_t next_mark = 0;
    std::error_code error;

    std::uint64_t sent_at_last_check = 0;
    std::size_t unacknowledged_at_last_check = std::numeric_limits<std::size_t>::max();
    TimePoint next_check = never;  // kept through hand-overs, which must not put it off
    TimePoint last_progress{};
    TimePoint all_acknowledged = never;
  };

  void on_data(ByteView data) noexcept override;
  void on_read_complete() noexcept override;
  void on_input_end(Errno error) noexcept override;
  void on_sent(std::size_t count, Errno error) noexcept override;

  void advance() noexcept override;
  void forget_transport() noexcept override;
  void settle_output() noexcept override;
  void discard_output(std::error_code why) noexcept override;
  [[nodiscard]] bool wants_input() const noexcept override;

  void advance_input() noexcept;
  void deliver_input_end() noexcept;
  [[nodiscard]] bool holds_input() const noexcept {
    return existing_extras() != nullptr && !existing_extras()->held_input.empty();
  }
  void close() noexcept;
  void advance_closing() noexcept;
  void check_progress() noexcept;
  void watch_progress() noexcept;

  Sending& sending();
  [[nodiscard]] std::size_t unsent() const noexcept { return sending_ ? sending_->outbox.size() : 0; }
  [[nodiscard]] bool can_send() const noexcept;
  [[nodiscard]] ByteView send_now(ByteView more) noexcept;
  void send_queued() noexcept;
  void account(std::size_t count, Errno error) noexcept;
  void count_queue() noexcept;
  void open_window() noexcept;
  void close_window() noexcept;
  void confirm(const Promise<void>& written) noexcept;
  void advance_output() noexcept;
  void complete_marks() noexcept;
  void report_write_error() noexcept;

  Input input_ : 2 = Input::open;
  Output output_ : 3 = Output::open;
  bool in_burst_ : 1 = false;
  std::unique_ptr<Sending> sending_;
};

}  // namespace loopyard::detail
