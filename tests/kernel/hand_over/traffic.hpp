#pragma once

#include "channel_test.hpp"
#include "hold.hpp"

namespace hand_over_tests {

using namespace channel_tests;
using common::Hold;
using loopyard::testing::usable_system_transports;

/// Connections whose two ends each keep `window` numbered bytes on their way, and check every byte that arrives.
class Traffic {
 public:
  Traffic(ChannelTest& test, std::size_t connections, std::size_t window = 100'000) : test_(test) {
    const PipelineInitializer pump = [shared = shared_, window](Pipeline& pipeline) {
      const auto end = std::make_shared<Flow>();
      end->channel = pipeline.channel();
      pipeline.emplace_back<Pump>(shared, end, window);
      const std::scoped_lock lock(shared->mutex);
      shared->ends.push_back(end);
    };
    ServerBootstrap server(test.group());
    Bootstrap client(test.group());
    for (const SocketOption option : {SocketOption::send_buffer_bytes, SocketOption::receive_buffer_bytes}) {
      server.option(option, small_buffers);
      client.option(option, small_buffers);
    }
    const Address address = test.await(server.child_pipeline(pump).bind("127.0.0.1:0")).local_address();
    for (std::size_t made = 0; made < connections; ++made) test.await(client.pipeline(pump).connect(address));
    if (!test.run_until([&] { return ends().size() == 2 * connections; })) throw Timeout("not all were accepted");
  }

  [[nodiscard]] std::vector<Channel> channels() const {
    std::vector<Channel> all;
    for (const auto& end : ends()) all.push_back(end->channel);
    return all;
  }

  /// Whether every end gets more bytes from now on.
  [[nodiscard]] bool flows() const {
    std::vector<std::pair<const Flow*, std::size_t>> before;
    for (const auto& end : ends()) before.emplace_back(end.get(), end->received);
    return test_.run_until(
        [&] { return std::ranges::all_of(before, [](const auto& end) { return end.first->received > end.second; }); });
  }

  /// Stops sending, and checks that every byte sent has arrived, once and in its place.
  [[nodiscard]] ::testing::AssertionResult ends_intact() const {
    if (!flows()) return ::testing::AssertionFailure() << "a connection has stalled";
    shared_->stopped = true;
    return all_arrives();
  }

  /// For traffic that has ended: each end sends `size` more bytes, once.
  void send_burst(std::size_t size) const {
    for (const auto& end : ends()) end->channel.write(numbered(end->sent.fetch_add(size), size));
  }

  [[nodiscard]] ::testing::AssertionResult all_arrives() const {
    const auto missing = [this] {
      const std::size_t received = total(&Flow::received);  // first, since an end sends before it counts a read
      return total(&Flow::sent) - received;
    };
    if (!test_.run_until([&] { return missing() == 0; })) {
      return ::testing::AssertionFailure() << static_cast<std::ptrdiff_t>(missing()) << " bytes are missing";
    }
    if (shared_->wrong_reads != 0) return ::testing::AssertionFailure() << "bytes arrived out of place";
    return ::testing::AssertionSuccess();
  }

 private:
  struct Flow {
    Channel channel;
    std::atomic<std::size_t> sent{0};
    std::atomic<std::size_t> received{0};
  };

  struct Shared {
    std::mutex mutex;
    std::vector<std::shared_ptr<Flow>> ends;
    std::atomic<bool> stopped{false};
    std::atomic<int> wrong_reads{0};
  };

  /// Made once, since making it would be most of the work. The two windows of a connection fit in one period.
  static ByteView numbered(std::size_t offset, std::size_t size) {
    static const std::string period = numbered_bytes(250'007);
    static const std::string twice = period + period;
    return ByteView(twice).skip(offset % period.size()).first(size);
  }

  class Pump : public Handler<ByteView> {
   public:
    Pump(std::shared_ptr<Shared> shared, std::shared_ptr<Flow> flow, std::size_t window)
        : shared_(std::move(shared)), flow_(std::move(flow)), window_(window) {}

    void on_active(Context& context) override { send(context, window_); }

    void on_read(Context& context, ByteView data) override {
      if (data != numbered(flow_->received, data.size())) ++shared_->wrong_reads;
      if (!shared_->stopped) send(context, data.size());
      flow_->received += data.size();
    }

   private:
    void send(Context& context, std::size_t size) { context.write(numbered(flow_->sent.fetch_add(size), size)); }

    std::shared_ptr<Shared> shared_;
    std::shared_ptr<Flow> flow_;
    std::size_t window_;
  };

  [[nodiscard]] std::vector<std::shared_ptr<Flow>> ends() const {
    const std::scoped_lock lock(shared_->mutex);
    return shared_->ends;
  }

  [[nodiscard]] std::size_t total(std::atomic<std::size_t> Flow::* count) const {
    std::size_t sum = 0;
    for (const auto& end : ends()) sum += (*end).*count;
    return sum;
  }

  ChannelTest& test_;
  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
};

/// The loop of a group of two that `channel` is not on.
[[nodiscard]] inline EventLoop& other_loop(const Channel& channel) {
  return channel.loop().group()[1 - channel.loop().index()];
}

}  // namespace hand_over_tests
