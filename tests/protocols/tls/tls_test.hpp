#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include <loopyard/loopyard.hpp>
#include <loopyard/testing.hpp>
#include <loopyard/tls.hpp>

#include "certificates.hpp"

namespace tls_test {

using namespace loopyard;
using namespace std::chrono_literals;
using loopyard::testing::numbered_bytes;
using sandbox::says;

/// What one end of a connection has seen. [any thread]
class End {
 public:
  struct Seen {
    Channel channel;
    std::string input;
    std::string events;  ///< A letter each: Secured, Half closed, Error, Inactive.
    Failure error;
    std::size_t reads = 0;
    std::size_t reads_while_paused = 0;
  };

  template <class Visit>
  auto with(Visit visit) {
    const std::lock_guard guard(mutex_);
    return std::invoke(visit, seen_);
  }
  Channel channel() { return with(&Seen::channel); }
  std::string input() { return with(&Seen::input); }
  std::string events() { return with(&Seen::events); }
  Failure error() { return with(&Seen::error); }
  std::size_t size() {
    return with([](const Seen& seen) { return seen.input.size(); });
  }

 private:
  std::mutex mutex_;
  Seen seen_;
};

using Reaction = std::function<void(Handler<ByteView>::Context&, ByteView)>;

inline void echo(Handler<ByteView>::Context& context, ByteView data) { context.write(data); }

struct Witness final : Handler<ByteView> {
  Witness(std::shared_ptr<End> its_end, Reaction its_reaction)
      : end(std::move(its_end)), reaction(std::move(its_reaction)) {}

  void on_added(Context& context) override {
    end->with([&](End::Seen& seen) { seen.channel = context.channel(); });
  }
  void on_removed(Context& /*context*/) override { end.reset(); }
  void on_read(Context& context, ByteView data) override {
    end->with([&](End::Seen& seen) {
      seen.input += data.text();
      ++seen.reads;
      if (!context.is_reading()) ++seen.reads_while_paused;
    });
    if (reaction) reaction(context, data);
  }
  void on_user_event(Context& /*context*/, const std::any& event) override {
    if (event.type() == typeid(TlsSession)) note('S');
  }
  void on_input_shutdown(Context& /*context*/) override { note('H'); }
  void on_error(Context& /*context*/, const Failure& failure) override {
    end->with([&](End::Seen& seen) { seen.error = failure; });
    note('E');
  }
  void on_inactive(Context& /*context*/) override { note('I'); }

  void note(char event) const {
    end->with([event](End::Seen& seen) { seen.events += event; });
  }

  std::shared_ptr<End> end;
  Reaction reaction;
};

/// How one end is put together.
struct Side {
  bool is_plain = false;
  ChannelOptions options{};
  Reaction reaction{};
  PipelineInitializer below{};  ///< Between the socket and TLS.
  PipelineInitializer first{};  ///< What the initializer does last, and so before the handshake.
};

struct Pair {
  std::shared_ptr<End> client = std::make_shared<End>();
  std::shared_ptr<End> server = std::make_shared<End>();
};

class Tls : public loopyard::testing::TransportTest, protected Certificates {
 protected:
  /// A connection to a server of its own.
  Pair connect(const Side& client = {}, const Side& server = {.reaction = echo}) {
    Pair pair;
    const auto pipeline = [](const Side& side, const std::shared_ptr<End>& end, const auto&... arguments) {
      return [=](Pipeline& handlers) {
        if (side.below) side.below(handlers);
        if (!side.is_plain) handlers.emplace_back<TlsHandler>(arguments...);
        handlers.emplace_back<Witness>(end, side.reaction);
        if (side.first) side.first(handlers);
      };
    };
    const Server listener =
        ServerBootstrap(group())
            .option(SocketOption::receive_buffer_bytes, 128 << 10)
            .child_options(server.options)
            .child_pipeline(pipeline(server, pair.server, shared_context.value_or(TlsServerContext(server_options))))
            .bind("127.0.0.1:0")
            .get();
    Bootstrap(group())
        .option(SocketOption::send_buffer_bytes, 128 << 10)
        .options(client.options)
        .pipeline(pipeline(client, pair.client, TlsClientContext(client_options), expected_name))
        .connect(listener.local_address())
        .get();
    EXPECT_TRUE(run_until([&] { return pair.server->channel().is_valid(); }));
    listener.close().get();
    return pair;
  }

  static TlsSession session(const std::shared_ptr<End>& end) { return tls_handshake(end->channel()).get(); }

  /// The events that `end` has had once it is closed.
  std::string last_events(const std::shared_ptr<End>& end) {
    EXPECT_TRUE(run_until([&] { return end->events().ends_with('I'); }, 30s));
    return end->events();
  }

  /// The error with which `end` closes.
  Failure failure_of(const std::shared_ptr<End>& end) {
    EXPECT_THAT(last_events(end), ::testing::EndsWith("EI"));
    EXPECT_EQ(end->channel().close_reason(), end->error().code());
    return end->error();
  }

  [[nodiscard]] bool receives(const std::shared_ptr<End>& end, const std::string& all) {
    return run_until([&] { return end->size() >= all.size(); }, 30s) && end->input() == all;
  }

  TlsServerOptions server_options{.identities = {leaf.files}};
  TlsClientOptions client_options{.ca = root.files.certificate};
  std::optional<TlsServerContext> shared_context;
  std::string expected_name = "localhost";
};

/// For what no transport has a part in.
struct TlsPolicy : Tls {};

}  // namespace tls_test
