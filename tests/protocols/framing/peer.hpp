#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <string>

#include <gmock/gmock.h>

#include <loopyard/loopyard.hpp>
#include <loopyard/testing.hpp>

namespace framing_test {

using namespace loopyard;
using namespace std::chrono_literals;
using namespace std::string_literals;
using loopyard::testing::EmbeddedChannel;
using loopyard::testing::numbered_bytes;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

/// The far end of a connection, which keeps what it hears. [any thread]
class Peer {
 public:
  void attach(Pipeline& pipeline) { pipeline.emplace_back<Ear>(*this); }

  [[nodiscard]] Channel channel() const { return locked(channel_); }
  [[nodiscard]] std::string heard() const { return locked(heard_); }

  std::atomic<std::size_t> bytes{0};
  std::atomic<bool> is_active{false};
  std::atomic<bool> saw_fin{false};
  std::atomic<bool> was_reset{false};

 private:
  struct Ear final : Handler<ByteView> {
    explicit Ear(Peer& whose) : peer(whose) {}

    void on_active(Context& context) override {
      context.allow_half_closure();
      const std::lock_guard lock(peer.mutex_);
      peer.channel_ = context.channel();
      peer.is_active = true;
    }
    void on_read(Context& /*context*/, ByteView data) override {
      const std::lock_guard lock(peer.mutex_);
      peer.heard_ += data.text();
      peer.bytes += data.size();
    }
    void on_error(Context& /*context*/, const Failure& /*failure*/) override { peer.was_reset = true; }
    void on_input_shutdown(Context& /*context*/) override { peer.saw_fin = !peer.was_reset; }

    Peer& peer;
  };

  template <class T>
  T locked(const T& field) const {
    const std::lock_guard lock(mutex_);
    return field;
  }

  mutable std::mutex mutex_;
  Channel channel_;
  std::string heard_;
};

template <class Fixture>
struct WithPeers : Fixture {
  static constexpr int socket_buffer_bytes = 64 << 10;

  Address listen(PipelineInitializer initializer, const ChannelOptions& options = {}) {
    return ServerBootstrap(this->group())
        .option(SocketOption::send_buffer_bytes, socket_buffer_bytes)
        .option(SocketOption::receive_buffer_bytes, socket_buffer_bytes)
        .child_options(options)
        .child_pipeline(std::move(initializer))
        .bind("127.0.0.1:0")
        .get()
        .local_address();
  }

  /// For one connection.
  Address listen(Peer& peer, const ChannelOptions& options = {.pause_when_backed_up = false}) {
    return listen([&peer](Pipeline& pipeline) { peer.attach(pipeline); }, options);
  }

  Peer& connect(const Address& server, const ChannelOptions& options = {}) {
    Peer& peer = peers.emplace_back();
    const Future<Channel> connected = Bootstrap(this->group())
                                          .option(SocketOption::send_buffer_bytes, socket_buffer_bytes)
                                          .option(SocketOption::receive_buffer_bytes, socket_buffer_bytes)
                                          .options(options)
                                          .pipeline([&peer](Pipeline& pipeline) { peer.attach(pipeline); })
                                          .connect(server);
    connected.wait();
    if (!connected.is_success()) peer.was_reset = true;
    EXPECT_TRUE(this->run_until([&] { return peer.is_active || peer.was_reset; }));
    return peer;
  }

  bool hears(const Peer& peer, const std::string& text) {
    return this->run_until([&] { return peer.bytes >= text.size(); }, 30s) && peer.heard() == text;
  }

  bool becomes(const std::atomic<bool>& flag) {
    return this->run_until([&] { return flag.load(); }, 30s);
  }

  std::deque<Peer> peers;
};

using OnTransport = WithPeers<loopyard::testing::TransportTest>;
using Simulated = WithPeers<loopyard::testing::SimulationTest>;

struct Echo final : Handler<ByteView> {
  void on_read(Context& context, ByteView data) override { context.write(data); }
};

}  // namespace framing_test
