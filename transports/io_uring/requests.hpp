#pragma once

#include <cstdint>

#include <loopyard/transport_events.hpp>

namespace loopyard::uring {

/// A socket has at most one request of each kind in the ring, so its slot and the kind identify it.
enum class Request : std::uint8_t {
  multishot,  ///< Receives or accepts, again and again.
  send,
  poll,  ///< Waits once for readiness: a connect, room, datagrams, a watched descriptor or a cautious reader.
};

/// What one socket has in the ring, in two bytes. A request is there until its last completion.
class Requests {
 public:
  [[nodiscard]] bool empty() const noexcept { return (bits_ & all_requests) == 0; }
  [[nodiscard]] bool has(Request request) const noexcept { return (bits_ & bit(request)) != 0; }
  [[nodiscard]] bool is_cancelled(Request request) const noexcept { return (bits_ & cancelled_bit(request)) != 0; }
  void add(Request request) noexcept { set(bit(request), true); }
  void remove(Request request) noexcept { set(bit(request) | cancelled_bit(request), false); }
  void set_cancelled(Request request, bool cancelled) noexcept { set(cancelled_bit(request), cancelled); }

  /// What the latest poll was for.
  [[nodiscard]] Readiness polled() const noexcept { return {(bits_ & input_bit) != 0, (bits_ & output_bit) != 0}; }
  void set_polled(Readiness interest) noexcept {
    set(input_bit, interest.readable);
    set(output_bit, interest.writable);
  }

  /// A multishot request takes all there is before anyone can stop it. So a socket that has paused, flooded or failed
  /// is cautious: it reads one burst for each poll, until it has kept up a few times.
  [[nodiscard]] bool is_cautious() const noexcept { return caution_ > 0; }
  void be_cautious() noexcept { caution_ = 8; }
  void note_kept_up() noexcept {
    if (is_cautious()) --caution_;
  }

  [[nodiscard]] bool has_seen_fin() const noexcept { return seen_fin_; }
  void note_fin() noexcept { seen_fin_ = true; }

 private:
  static constexpr unsigned all_requests = 7;
  static constexpr unsigned input_bit = 1 << 6;
  static constexpr unsigned output_bit = 1 << 7;

  static unsigned bit(Request request) noexcept { return 1U << static_cast<unsigned>(request); }
  static unsigned cancelled_bit(Request request) noexcept { return bit(request) << 3; }
  void set(unsigned mask, bool on) noexcept { bits_ = static_cast<std::uint8_t>(on ? bits_ | mask : bits_ & ~mask); }

  std::uint8_t bits_ = 0;
  std::uint8_t caution_ : 4 = 0;
  bool seen_fin_ : 1 = false;
};

}  // namespace loopyard::uring
