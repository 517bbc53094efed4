#pragma once

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <deque>
#include <filesystem>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <gmock/gmock.h>

#include <loopyard/bootstrap.hpp>
#include <loopyard/group_host.hpp>
#include <loopyard/handler.hpp>
#include <loopyard/simulated_network.hpp>
#include <loopyard/testing/numbered_bytes.hpp>
#include <loopyard/testing/transport_test.hpp>

namespace channel_tests {

using namespace loopyard;
using namespace std::chrono_literals;
using loopyard::testing::numbered_bytes;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

/// What a handler has seen. [any thread]
class Record {
 public:
  void note(std::string event) {
    const std::scoped_lock lock(mutex_);
    events_.push_back(std::move(event));
  }
  void note_error(const Failure& failure) {
    const std::scoped_lock lock(mutex_);
    errors_.push_back({failure.code(), failure.message()});
    events_.emplace_back("error");
  }

  /// Reads in a row make one event.
  void note_read(ByteView data) {
    const std::scoped_lock lock(mutex_);
    received_ += data.text();
    ++reads_;
    if (events_.empty() || events_.back() != "read") events_.emplace_back("read");
  }

  [[nodiscard]] std::vector<std::string> events() const { return copy(events_); }
  [[nodiscard]] std::size_t count(std::string_view event) const {
    const std::scoped_lock lock(mutex_);
    return static_cast<std::size_t>(std::ranges::count(events_, event));
  }
  [[nodiscard]] bool saw(std::string_view event) const { return count(event) != 0; }
  [[nodiscard]] std::string received() const { return copy(received_); }
  [[nodiscard]] std::size_t size() const {
    const std::scoped_lock lock(mutex_);
    return received_.size();
  }
  [[nodiscard]] std::size_t reads() const { return copy(reads_); }

  struct Problem {
    std::error_code code;
    std::string message;
  };
  [[nodiscard]] std::vector<Problem> errors() const { return copy(errors_); }

 private:
  template <class T>
  [[nodiscard]] T copy(const T& member) const {
    const std::scoped_lock lock(mutex_);
    return member;
  }

  mutable std::mutex mutex_;
  std::vector<std::string> events_;
  std::vector<Problem> errors_;
  std::string received_;
  std::size_t reads_ = 0;
};

/// Notes each event under its callback's name without `on_`, and passes it on. Changes of writability are noted as
/// `writable` and `unwritable`.
template <class Message = ByteView>
class Recorder : public Handler<Message> {
 public:
  using Context = typename Handler<Message>::Context;

  explicit Recorder(std::shared_ptr<Record> record) : record_(std::move(record)) {}

  void on_added(Context& /*context*/) override { record_->note("added"); }
  void on_removed(Context& /*context*/) override { record_->note("removed"); }
  void on_registered(Context& context) override { noted("registered", context).fire_registered(); }
  void on_unregistered(Context& context) override { noted("unregistered", context).fire_unregistered(); }
  void on_active(Context& context) override { noted("active", context).fire_active(); }
  void on_inactive(Context& context) override { noted("inactive", context).fire_inactive(); }
  void on_read_complete(Context& context) override { noted("read_complete", context).fire_read_complete(); }
  void on_read_resumed(Context& context) override { noted("read_resumed", context).fire_read_resumed(); }
  void on_input_shutdown(Context& context) override { noted("input_shutdown", context).fire_input_shutdown(); }
  void on_output_shutdown(Context& context) override { noted("output_shutdown", context).fire_output_shutdown(); }
  void on_draining(Context& context) override { noted("draining", context).fire_draining(); }
  void on_user_event(Context& context, const std::any& event) override {
    noted("user_event", context).fire_user_event(event);
  }
  void on_writability_changed(Context& context) override {
    noted(context.is_writable() ? "writable" : "unwritable", context).fire_writability_changed();
  }
  void on_error(Context& context, const Failure& failure) override {
    record_->note_error(failure);
    context.fire_error(failure);
  }
  void on_read(Context& context, Message message) override {
    if constexpr (std::is_same_v<Message, Datagram>) {
      record_->note_read(message.data);
    } else {
      record_->note_read(message);
    }
    context.fire_read(std::move(message));
  }

 private:
  Context& noted(const char* event, Context& context) {
    record_->note(event);
    return context;
  }

  std::shared_ptr<Record> record_;
};

struct Echo : Handler<ByteView> {
  void on_read(Context& context, ByteView data) override { context.write(data); }
};

/// A handler whose `on_read` is a lambda.
class OnRead : public Handler<ByteView> {
 public:
  explicit OnRead(std::function<void(Context&, ByteView)> action) : action_(std::move(action)) {}
  void on_read(Context& context, ByteView data) override { action_(context, data); }

 private:
  std::function<void(Context&, ByteView)> action_;
};

/// An initializer that appends one `H`, made from copies of `arguments`.
template <class H, class... Arguments>
[[nodiscard]] PipelineInitializer with(Arguments&&... arguments) {
  return [... copies = std::forward<Arguments>(arguments)](Pipeline& pipeline) { pipeline.emplace_back<H>(copies...); };
}

/// A channel, and what the recorder at the head of its pipeline has seen.
struct End : Channel {
  std::shared_ptr<Record> seen;
};

/// How to make one end. `pipeline` runs after the recorder has been added.
struct EndSetup {
  ChannelOptions options{};
  PipelineInitializer pipeline{};
  EventExecutor* loops = nullptr;  ///< The fixture's group unless set.
};

inline const EndSetup not_reading{{.auto_read = false}};

struct PairSetup {
  EndSetup server{};
  EndSetup client{};
  int socket_buffer_bytes = 0;  ///< For both directions at both ends. Zero leaves the system's.
  std::string address = "127.0.0.1:0";
};

struct Pair {
  End server;
  End client;
  Server listener;
};

/// Buffers that a megabyte is sure to overflow, yet large enough for TCP never to wait for a window probe.
inline constexpr int small_buffers = 32 << 10;
inline constexpr std::size_t megabyte = 1 << 20;

/// A Unix-domain address that nothing else uses.
[[nodiscard]] inline std::string unix_address() {
  static std::atomic<int> count{0};
  const std::string name = "loopyard-" + std::to_string(::getpid()) + "-" + std::to_string(++count) + ".sock";
  return "unix:" + (std::filesystem::temp_directory_path() / name).string();
}

/// Compares without printing megabytes.
[[nodiscard]] inline ::testing::AssertionResult same_bytes(std::string_view got, std::string_view wanted) {
  if (got == wanted) return ::testing::AssertionSuccess();
  const auto at = static_cast<std::size_t>(std::ranges::mismatch(got, wanted).in1 - got.begin());
  return ::testing::AssertionFailure() << "got " << got.size() << " bytes for " << wanted.size() << "; at " << at
                                       << " is \"" << got.substr(at, 24) << "\" for \"" << wanted.substr(at, 24) << '"';
}

/// Derive a fixture from this, and name it in `LOOPYARD_ON_EVERY_TRANSPORT`. Each wait has a deadline.
class ChannelTest : public loopyard::testing::TransportTest {
 public:
  /// Waits for `future` and returns it. Throws if it stays pending.
  template <class AnyFuture>
  AnyFuture settled(AnyFuture future) {
    // Not `wait_for`, which steps a simulation only if the future has a loop.
    if (!run_until([&] { return future.is_done(); }, 20s)) throw Timeout("a future stayed pending");
    return future;
  }

  /// Its value. Throws its failure.
  template <class AnyFuture>
  typename AnyFuture::Value await(AnyFuture future) {
    return settled(std::move(future)).get();
  }

  template <class AnyFuture>
  [[nodiscard]] std::error_code error_of(AnyFuture future) {
    return settled(std::move(future)).failure().code();
  }

  /// Runs `action` as one of the channel's operations, and waits.
  template <class Action>
  auto on_loop(const Channel& channel, Action action) {
    const auto done = channel.make_promise<std::invoke_result_t<Action&>>();
    channel.executor().execute([&action, done] { done.future().state().complete_with(action); });
    return await(done.future());
  }

  /// Gives every loop several turns, before a test checks that something has not happened.
  void let_loops_turn() {
    for (int round = 0; round < 4; ++round) {
      for (EventLoopGroup* each : engine().groups()) {
        if (each->is_shutting_down()) continue;
        for (EventLoop& loop : *each) await(loop.schedule([] {}, 200us));
      }
    }
  }

  [[nodiscard]] bool sees(const End& end, std::string_view event, std::size_t times = 1) {
    return run_until([&] { return end.seen->count(event) >= times; });
  }

  /// Whether all that `end` has read comes to `wanted`.
  [[nodiscard]] ::testing::AssertionResult receives(const End& end, std::string_view wanted) {
    static_cast<void>(run_until([&] { return end.seen->size() >= wanted.size() || end.seen->saw("removed"); }, 20s));
    return same_bytes(end.seen->received(), wanted);
  }

  /// On the loops of `group()`.
  [[nodiscard]] std::size_t open_channels() {
    std::size_t count = 0;
    for (const EventLoop& loop : group()) count += loop.stats().channels;
    return count;
  }

  /// Null on the system's network.
  [[nodiscard]] SimulatedNetwork* network() { return is_simulated() ? SimulatedNetwork::from(simulator()) : nullptr; }

  /// A server's recipe. `accepted` gives its channels.
  [[nodiscard]] ServerBootstrap recording_server(const EndSetup& setup = {}, EventExecutor* boss = nullptr) {
    EventExecutor& workers = setup.loops != nullptr ? *setup.loops : group();
    ServerBootstrap bootstrap(boss != nullptr ? *boss : workers, workers);
    bootstrap.child_options(setup.options).child_pipeline([this, more = setup.pipeline](Pipeline& pipeline) {
      const End end{pipeline.channel(), std::make_shared<Record>()};
      pipeline.emplace_back<Recorder<>>(end.seen);
      if (more) more(pipeline);
      const std::scoped_lock lock(mutex_);
      accepted_.push_back(end);
    });
    return bootstrap;
  }

  /// How many channels `accepted` has yet to give.
  [[nodiscard]] std::size_t newly_accepted() {
    const std::scoped_lock lock(mutex_);
    return accepted_.size();
  }

  /// Waits for the next channel of a recording server to be active.
  [[nodiscard]] End accepted() {
    if (!run_until([this] { return newly_accepted() != 0; })) throw Timeout("nothing was accepted");
    std::unique_lock lock(mutex_);
    End end = accepted_.front();
    accepted_.pop_front();
    lock.unlock();
    if (!sees(end, "active")) throw Timeout("an accepted channel never became active");
    return end;
  }

  /// A port that this test holds, and at which nothing listens.
  [[nodiscard]] Address refusing_address() {
    const Address listening = await(ServerBootstrap(group()).bind("127.0.0.1:0")).local_address();
    return await(Bootstrap(group()).local_address(Address::parse("127.0.0.1:0")).connect(listening)).local_address();
  }

  /// A client's recipe, for one connection.
  [[nodiscard]] Bootstrap recording_client(const std::shared_ptr<Record>& record, const EndSetup& setup = {}) {
    Bootstrap bootstrap(setup.loops != nullptr ? *setup.loops : group());
    bootstrap.options(setup.options).pipeline([record, more = setup.pipeline](Pipeline& pipeline) {
      pipeline.emplace_back<Recorder<>>(record);
      if (more) more(pipeline);
    });
    return bootstrap;
  }

  [[nodiscard]] End connect(const Address& address, const EndSetup& setup = {}, int socket_buffer_bytes = 0) {
    const auto record = std::make_shared<Record>();
    End end{await(sized(recording_client(record, setup), socket_buffer_bytes).connect(address)), record};
    if (!sees(end, "active")) throw Timeout("a connected channel never became active");
    return end;
  }

  [[nodiscard]] Pair connected_pair(const PairSetup& setup = {}) {
    const Server listener = await(sized(recording_server(setup.server), setup.socket_buffer_bytes).bind(setup.address));
    const End client = connect(listener.local_address(), setup.client, setup.socket_buffer_bytes);
    return {accepted(), client, listener};
  }

 private:
  template <class AnyBootstrap>
  [[nodiscard]] static AnyBootstrap sized(AnyBootstrap bootstrap, int bytes) {
    if (bytes == 0) return bootstrap;
    return bootstrap.option(SocketOption::send_buffer_bytes, bytes).option(SocketOption::receive_buffer_bytes, bytes);
  }

  std::mutex mutex_;
  std::deque<End> accepted_;
};

}  // namespace channel_tests
