#pragma once

#include <cstddef>
#include <system_error>

#include <loopyard/context.hpp>

namespace loopyard {

/// Controls for a handler that stands in for the socket, as TLS does, so that those behind it can still rely on all
/// that a stream promises. Make one from a context whenever it is needed. [loop thread]
class Layer {
 public:
  explicit Layer(const ContextBase& context) noexcept : pipeline_(context.pipeline()) {}

  /// Calls `handler`'s `on_flush` once, at the end of this task phase or read burst, wherever the channel is by then.
  void flush_later(AnyHandler& handler) const;

  /// Counts bytes that a handler keeps back as queued, until it releases them. They can make the channel unwritable,
  /// but never stop it reading.
  void hold_output(std::size_t bytes) const;
  void release_output(std::size_t bytes) const;

  /// While on, input arrives even if the channel is paused. The handler keeps back whatever is not for itself.
  void read_while_paused(bool on) const;

  /// From now on the peer's FIN calls `on_input_shutdown` whatever the options say, and it is for the handler to close.
  void take_input_end() const;

  /// Sets `close_reason`, unless there is one already.
  void set_close_reason(std::error_code reason) const noexcept;

 private:
  Pipeline& pipeline_;
};

}  // namespace loopyard
