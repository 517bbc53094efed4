#pragma once

#include <functional>
#include <initializer_list>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include <loopyard/handler.hpp>

#include "target.hpp"

namespace fuzz {

using namespace loopyard;

/// A decoder's input is some settings, a byte each, and then the peer's bytes. The last two settings are its pace.
class StreamInput {
 public:
  static constexpr std::size_t settings_bytes = 16;

  explicit StreamInput(std::string_view input) : settings_(take(input, settings_bytes)), bytes_(input) {
    settings_.resize(settings_bytes, '0');
  }

  /// Each setting is the digit that picks it, and those that are left out are 0.
  static std::string seed(std::string settings, std::string_view bytes) {
    settings.resize(settings_bytes, '0');
    return settings.append(bytes);
  }

  /// The next setting, from 0 to `count - 1`.
  std::size_t below(std::size_t count) { return static_cast<std::uint8_t>(settings_.at(next_++) - '0') % count; }
  bool flag() { return below(2) == 1; }

  template <class Value>
  Value one_of(std::initializer_list<Value> values) {
    return values.begin()[below(values.size())];
  }

  [[nodiscard]] std::string_view bytes() const { return bytes_; }
  [[nodiscard]] unsigned pace() const {
    return static_cast<unsigned>(from_big_endian(std::string_view(settings_).substr(settings_bytes - 2)));
  }

 private:
  std::string settings_;
  std::string_view bytes_;
  std::size_t next_ = 0;
};

/// All that the handlers and the peer saw.
struct Outcome {
  std::vector<std::string> events{};
  std::string unframed{};  ///< Bytes that were read with no decoder, whose pieces mean nothing.
  std::string sent{};
  bool is_closed = false;

  friend bool operator==(const Outcome&, const Outcome&) = default;
};

void require_same(const Outcome& left, const Outcome& right, std::string_view property);

/// One pass of a stream through a pipeline. With a pace, it comes in pieces, and the handlers dawdle.
class Pass {
 public:
  using Handlers = std::function<void(Pipeline&, Pass&)>;

  static Outcome run(const Handlers& handlers, std::string_view bytes, std::optional<unsigned> pace = {});

  /// Notes an event, and may pause the channel for a while.
  void note(const ContextBase& context, std::string event);
  void note(const ContextBase& context, const Failure& failure);
  void note_unframed(const ContextBase& context, ByteView bytes);
  void maybe_pause(const ContextBase& context);

  /// Runs `action` now, or else later and in any order.
  void sooner_or_later(Task action);

 private:
  explicit Pass(std::optional<unsigned> pace);
  bool by_chance();

  std::optional<std::minstd_rand> random_;
  std::vector<Task> put_off_;
  Outcome outcome_;
};

/// Runs the input whole and at its pace, requires that both come out the same, and returns that.
Outcome run_at_any_pace(const Pass::Handlers& handlers, const StreamInput& input);

inline const std::string too_long = "too long";
inline const std::string corrupted = "corrupted";
inline std::string frame_event(std::string_view frame) { return "frame " + std::string(frame); }
[[nodiscard]] bool has_frame(const Outcome& outcome);

/// Notes frames and errors.
struct FrameScribe final : Handler<ByteView> {
  explicit FrameScribe(Pass& its_pass) : pass(its_pass) {}
  void on_read(Context& context, ByteView frame) override { pass.note(context, frame_event(frame.text())); }
  void on_error(Context& context, const Failure& failure) override { pass.note(context, failure); }
  Pass& pass;
};

/// Notes the bytes that follow a decoder that has left, and errors.
struct ByteScribe : Handler<ByteView> {
  explicit ByteScribe(Pass& its_pass) : pass(its_pass) {}
  void on_read(Context& context, ByteView bytes) override { pass.note_unframed(context, bytes); }
  void on_error(Context& context, const Failure& failure) override { pass.note(context, failure); }
  Pass& pass;
};

template <class FrameDecoder, class Options>
Pass::Handlers frames_of(const Options& options) {
  return [options](Pipeline& pipeline, Pass& pass) {
    pipeline.emplace_back<FrameDecoder>(options);
    pipeline.emplace_back<FrameScribe>(pass);
  };
}

}  // namespace fuzz
