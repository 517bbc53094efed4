#include <algorithm>
#include <deque>
#include <tuple>

#include <gtest/gtest.h>

#include <loopyard/contract.hpp>
#include <loopyard/engine.hpp>
#include <loopyard/group_host.hpp>
#include <loopyard/testing/transports.hpp>

namespace loopyard::contract {

// GoogleTest finds this by the type's namespace.
void PrintTo(const TransportCheck& check, std::ostream* out) { *out << check.name; }

namespace {

/// Outlives its engine, so that no loop or thread is left to disturb a check.
std::shared_ptr<TransportProvider> lone_provider(const PluginChoice& choice) {
  Engine engine({.plugin_paths = testing::plugin_paths()});
  return provider_of(engine.add_group("contract", {.threads = 1, .transport = choice}));
}

using TransportContract = ::testing::TestWithParam<std::tuple<std::string, TransportCheck>>;

TEST_P(TransportContract, Holds) {
  const auto& [transport, check] = GetParam();
  if (const std::string why = testing::why_unusable(transport); !why.empty()) GTEST_SKIP() << why;
  const Verdict verdict = check.run(*lone_provider(transport));
  if (verdict.outcome == Outcome::skipped) GTEST_SKIP() << verdict.reason;
  EXPECT_EQ(verdict.outcome, Outcome::passed) << verdict.reason;
}

INSTANTIATE_TEST_SUITE_P(On, TransportContract,
                         ::testing::Combine(::testing::ValuesIn(testing::all_transports()),
                                            ::testing::ValuesIn(transport_checks().begin(), transport_checks().end())),
                         [](const auto& each) {
                           return std::get<0>(each.param) + "_" + std::string(std::get<1>(each.param).name);
                         });

TEST(SimulatedContract, HoldsWithLatencyAndShortReadsAndWrites) {
  const auto provider =
      lone_provider({"sim", R"({"seed": 7, "latency_ms": 2, "short_reads": 0.5, "short_writes": 0.5})"});
  for (const TransportCheck& check : transport_checks()) {
    const Verdict verdict = check.run(*provider);
    EXPECT_NE(verdict.outcome, Outcome::failed) << check.name << ": " << verdict.reason;
  }
}

// The checks must also be able to fail.

enum class Flaw {
  releases_twice,
  loses_a_byte,
  never_ends_a_burst,
  hides_a_refusal,
  hides_a_reset,
  drops_empty_datagrams
};

/// Passes a sound transport's events on, with one flaw.
class FlawedEvents final : public TransportEvents {
 public:
  FlawedEvents(TransportEvents& next, Flaw flaw) : next_(next), flaw_(flaw) {}

  void on_data(SocketId id, ByteView data) noexcept override {
    next_.on_data(id, data.skip(flaw_ == Flaw::loses_a_byte && data.size() > 1 ? 1 : 0));
  }
  void on_datagram(SocketId id, const Datagram& datagram) noexcept override {
    if (flaw_ != Flaw::drops_empty_datagrams || !datagram.data.empty()) next_.on_datagram(id, datagram);
  }
  void on_read_complete(SocketId id) noexcept override {
    if (flaw_ != Flaw::never_ends_a_burst) next_.on_read_complete(id);
  }
  void on_input_end(SocketId id, Errno error) noexcept override {
    next_.on_input_end(id, flaw_ == Flaw::hides_a_reset ? 0 : error);
  }
  void on_connected(SocketId id, Errno error) noexcept override {
    next_.on_connected(id, flaw_ == Flaw::hides_a_refusal ? 0 : error);
  }
  void on_released(SocketId id) noexcept override {
    next_.on_released(id);
    if (flaw_ == Flaw::releases_twice) next_.on_released(id);
  }
  void on_accepted(SocketId id, Descriptor socket, const Address& peer) noexcept override {
    next_.on_accepted(id, socket, peer);
  }
  void on_read_error(SocketId id, Errno error) noexcept override { next_.on_read_error(id, error); }
  void on_sent(SocketId id, std::size_t count, Errno error) noexcept override { next_.on_sent(id, count, error); }
  void on_ready(SocketId id, Readiness ready) noexcept override { next_.on_ready(id, ready); }

 private:
  TransportEvents& next_;
  Flaw flaw_;
};

class FlawedProvider final : public TransportProvider {
 public:
  explicit FlawedProvider(Flaw flaw) : flaw_(flaw) {}

  Capabilities capabilities() const noexcept override { return sound_->capabilities(); }
  Simulator* simulator() noexcept override { return sound_->simulator(); }
  Transport* create(const TransportSetup& setup, Reason& reason) noexcept override {
    return sound_->create({events_.emplace_back(setup.events, flaw_), setup.loop}, reason);
  }

 private:
  Flaw flaw_;
  std::shared_ptr<TransportProvider> sound_ = lone_provider("sim");
  std::deque<FlawedEvents> events_;
};

TEST(TransportChecks, SayWhatAFlawedTransportBroke) {
  const std::tuple<Flaw, std::string_view, std::string_view> cases[] = {
      {Flaw::releases_twice, "a_connect_survives_a_hand_over", "has been released"},
      {Flaw::loses_a_byte, "a_blocked_send_is_handed_over_with_its_part_counted", "every byte"},
      {Flaw::never_ends_a_burst, "ipv4_carries_bytes_both_ways", "on_read_complete"},
      {Flaw::hides_a_refusal, "a_refusal_survives_a_hand_over", "Connection refused"},
      {Flaw::hides_a_reset, "an_end_of_input_survives_a_hand_over", "Connection reset"},
      {Flaw::drops_empty_datagrams, "a_batch_keeps_its_boundaries_empty_datagrams_included", "every datagram"},
  };
  for (const auto& [flaw, name, complaint] : cases) {
    const auto check = std::ranges::find(transport_checks(), name, &TransportCheck::name);
    ASSERT_NE(check, transport_checks().end()) << name;
    FlawedProvider provider(flaw);
    const Verdict verdict = check->run(provider);
    EXPECT_EQ(verdict.outcome, Outcome::failed) << name;
    EXPECT_NE(verdict.reason.find(complaint), std::string::npos) << name << ": " << verdict.reason;
  }
}

}  // namespace
}  // namespace loopyard::contract
