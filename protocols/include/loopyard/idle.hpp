#pragma once

#include <array>
#include <cstdint>

#include <loopyard/handler.hpp>

namespace loopyard {

/// How long each kind of silence may last. Zero or less turns that kind off, and the least is a millisecond.
struct IdleTimes {
  Duration reader{};  ///< Nothing was read.
  Duration writer{};  ///< Nothing was written, and no earlier output got any further.
  Duration all{};     ///< Neither.
};

/// A user event, repeated each period for as long as the silence lasts.
struct Idle {
  enum class Kind : std::uint8_t { reader, writer, all };

  Kind kind;
  bool is_first;  ///< Since there was last activity of that kind.

  friend bool operator==(const Idle&, const Idle&) = default;
};

/// Tells the handlers that follow when the channel is idle, and closes nothing itself. It goes before the decoders.
/// A download that the peer is still taking is not idle, however slowly it goes. Writes that only pile up are.
class IdleDetector final : public Codec<ByteView, ByteView> {
 public:
  explicit IdleDetector(const IdleTimes& times) noexcept;

  void on_added(Context& context) override;
  void on_active(Context& context) override;
  void on_read_complete(Context& context) override;
  void on_write(Context& context, ByteView data) override;
  void on_removed(Context& context) override;

 private:
  struct Silence {
    Duration period{};
    TimePoint due = never;
    bool is_first = true;
  };

  [[nodiscard]] Silence& silence(Idle::Kind kind) noexcept { return silences_[static_cast<std::size_t>(kind)]; }
  void start(Context& context);
  void note_activity(const Context& context, Idle::Kind kind);
  void await_silence(Context& context);
  void report_silence(Context& context);
  void watch_output(Context& context);

  std::array<Silence, 3> silences_;
  Duration output_interval_ = forever;
  Future<void> silence_timer_;
  Future<void> output_timer_;  // only while some output may be undelivered
  std::int64_t written_ = 0;
  std::int64_t delivered_ = 0;
  bool is_behind_ = false;  // some was undelivered at the last look
};

}  // namespace loopyard
