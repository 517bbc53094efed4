#pragma once

#include <memory>

#include <loopyard/channel.hpp>
#include <loopyard/testing/captured_log.hpp>

namespace loopyard::testing::detail {

/// The part of an `EmbeddedChannel` that does not depend on its messages. Tasks and due timers run before each of its
/// operations returns, unless a handler called it.
class EmbeddedCore {
 public:
  EmbeddedCore(const EmbeddedCore&) = delete;
  EmbeddedCore& operator=(const EmbeddedCore&) = delete;

  /// What is called on it from the test takes effect at the next operation here, or when the test waits for it.
  [[nodiscard]] const Channel& channel() const noexcept;
  [[nodiscard]] CapturedLog& log() noexcept;

  /// Runs `operation` on the channel's loop, where it may use the pipeline. Throws what that throws.
  void run(Task operation);
  void run_pending_tasks();

  /// Moves the clock, which otherwise stands still, and runs nothing.
  void advance_time(Delay delay) noexcept;

  /// Has the peer send FIN. Like any input, that waits while reading is paused.
  void shutdown_input();

  /// Throws the first error that no handler dealt with, or the first failure of a `write_outbound`, and forgets it.
  void check_exception();

 protected:
  EmbeddedCore();
  ~EmbeddedCore();

  void open(const ChannelOptions& options, const PipelineInitializer& initializer);
  void require_open() const;
  [[nodiscard]] bool is_output_shut() const;
  [[nodiscard]] Promise<void> checked_promise();
  void record(const Failure& failure);

  /// Asks the handlers to close, and aborts if they have not.
  void close();

  /// Ends the channel and its loop while the messages' queues are still there.
  void discard() noexcept;

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace loopyard::testing::detail
