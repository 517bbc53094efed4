#include <csignal>
#include <cstdlib>
#include <iostream>
#include <optional>

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <loopyard/testing/transports.hpp>

#include "footprint.hpp"
#include "heap.hpp"
#include "protocols/tls/certificates.hpp"
#include "shortage.hpp"
#include "venue.hpp"

namespace soak {
namespace {

using Time = std::chrono::steady_clock;
using ::testing::IsEmpty;

constexpr Duration pace = 4ms;

std::optional<std::uint64_t> setting(const char* variable) {
  const char* const value = std::getenv(variable);
  return value != nullptr && *value != '\0' ? std::optional(std::stoull(value)) : std::nullopt;
}

/// RSA's signatures all have one size, so a simulation's seed gives the same trace each time.
Credentials make_credentials() {
  const sandbox::Folder folder;
  const tls_test::Certificate own(folder, "soak", {.names = "DNS:localhost", .last_day = 365, .rsa_bits = 2048});
  return {TlsServerContext({.identities = {own.files}, .limits = {.handshake_timeout = 1h}}),
          TlsServerContext({.identities = {own.files}, .limits = {.handshake_timeout = short_timeout}}),
          TlsClientContext({.ca = own.files.certificate, .limits = {.handshake_timeout = 1h}})};
}

void print_counts(const Ledger& ledger) {
  fmt::print("\n");
  for (const auto& [kind, count] : ledger.counts()) fmt::print("{:<32}{:>14}\n", kind, count);
}

/// Two engines on the system's transports. One lives throughout, so that a leak inside an engine shows. The other is
/// shut down, restarted and replaced.
class SystemSoak {
 public:
  SystemSoak(Ledger& ledger, std::uint64_t seed) : ledger_(ledger), dice_(seed) {
    struct sigaction action{};  // without SA_RESTART
    action.sa_handler = [](int /*signal*/) { ++signals_caught; };
    ::sigaction(SIGUSR1, &action, nullptr);
    ledger_.require({"signal caught"});
    if (has_shortages) ledger_.require({"no descriptor: accept", "no descriptor: connect", "no descriptor: swap"});
    Shortage::lower_the_limit();
  }

  void run(std::chrono::seconds length) {
    const int rounds = length < 1min ? 1 : 10;

    // The first time that something happens it may fill a cache, so the baseline comes after each has.
    churn_while([&] { return elapsed() < length / 10 || (!ledger_.missing().empty() && elapsed() < 2min); });
    if (!ledger_.faults().empty()) return;
    for (const std::string& kind : ledger_.missing()) ledger_.fault("this never happened: " + kind);
    const Footprint baseline = at_rest();
    fmt::print("{:>8}{}\n", "Seconds", baseline.headings());
    print(baseline);

    const Duration warm_up = elapsed();
    for (int round = 1; round <= rounds && ledger_.faults().empty(); ++round) {
      const Duration end = std::max<Duration>(warm_up + (length - warm_up) * round / rounds, elapsed() + 2s);
      churn_while([&] { return elapsed() < end; });
      expect_flat(baseline);
    }
  }

 private:
#if defined(LOOPYARD_CHECKS_DYNAMIC_TYPES) || defined(__SANITIZE_THREAD__)
  // UBSan opens a pipe to check an object's type, so at the limit it rejects sound objects. TSan opens files to name a
  // stack's frames, so at the limit its suppressions match nothing.
  static constexpr bool has_shortages = false;
#else
  static constexpr bool has_shortages = true;
#endif

  static std::vector<PluginChoice> transports() {
    const std::vector<std::string> names = loopyard::testing::usable_system_transports();
    return {names.begin(), names.end()};
  }

  [[nodiscard]] Duration elapsed() const { return Time::now() - start_; }

  void churn_while(const std::function<bool()>& condition) {
    const auto goes_on = [&] { return condition() && ledger_.faults().empty(); };
    while (goes_on()) {
      Venue passing(ledger_, credentials_, transports(), dice_.fork());
      for (std::size_t lives = 1 + dice_.below(3); lives > 0 && goes_on(); --lives) {
        if (has_shortages && dice_.one_in(4)) {
          Shortage shortage(ledger_);
          act(passing, 40, &shortage);
        }
        act(passing, 20 + dice_.below(150));
        if (lives > 1) passing.restart();
      }
      ledger_.note("signal caught", signals_caught.exchange(0));
    }
  }

  void act(Venue& passing, std::size_t times, Shortage* shortage = nullptr) {
    for (; times > 0; --times) {
      if (shortage != nullptr) shortage->take_all_but(dice_.below(3));
      (dice_.one_in(3) ? passing : lasting_).act();
      lasting_.pass(pace);
    }
  }

  Footprint at_rest() {
    lasting_.come_to_rest();
    return Footprint::measure();
  }

  void print(const Footprint& footprint) const {
    fmt::print("{:>8}{}\n", elapsed() / 1s, footprint.row());
    std::fflush(stdout);
  }

  /// A busy machine may be slow to give memory back, but a leak stays.
  void expect_flat(const Footprint& baseline) {
    Footprint now = at_rest();
    for (int tries = 0; tries < 5 && !now.growth_since(baseline).empty(); ++tries) {
      lasting_.pass(1s);
      now = Footprint::measure();
    }
    print(now);
    for (const std::string& growth : now.growth_since(baseline)) ledger_.fault(growth);
  }

  static inline std::atomic<std::uint64_t> signals_caught{0};

  Ledger& ledger_;
  Dice dice_;
  Time::time_point start_ = Time::now();
  Credentials credentials_ = make_credentials();
  Venue lasting_{ledger_, credentials_, transports(), dice_.fork()};
};

[[noreturn]] void soak_this_process() {
  const std::uint64_t seed = setting("LOOPYARD_SEED").value_or(std::random_device()());
  const std::chrono::seconds length(setting("LOOPYARD_SOAK_SECONDS").value_or(8));
  fmt::print("Soaking for {} s with seed {}\n\n", length.count(), seed);
  Ledger ledger;
  try {
    SystemSoak(ledger, seed).run(length);
  } catch (const std::exception& error) {
    ledger.fault(error.what());
  }
  print_counts(ledger);
  for (const std::string& fault : ledger.faults()) std::cerr << fault << '\n';
  std::cerr << "To make the same choices again: scripts/soak --seconds " << length.count() << " --seed " << seed
            << '\n';
  std::exit(ledger.faults().empty() ? 0 : 1);
}

TEST(Soak, TheSystemsTransportsKeepEveryByteAndLeakNothing) {
  Footprint::prepare_environment();
  EXPECT_EXIT(soak_this_process(), ::testing::ExitedWithCode(0), "");
}

/// Two lives of one venue. Returns the hash of its trace.
std::uint64_t simulate(Ledger& ledger, const Credentials& credentials, std::uint64_t seed) {
  Dice dice(seed);
  try {
    Venue venue(ledger, credentials, {{"sim", fmt::format(R"({{"seed": {}}})", seed)}}, dice.fork());
    for (const bool is_first_life : {true, false}) {
      for (std::size_t left = 10 + dice.below(30); left > 0; --left) {
        venue.act();
        venue.pass(dice.up_to(pace));
      }
      if (dice.one_in(2)) venue.settle();  // with no shutdown to excuse anything
      if (is_first_life) venue.restart();
    }
    return venue.network()->trace_hash();
  } catch (const std::exception& error) {
    ledger.fault(error.what());
    return 0;
  }
}

TEST(Soak, AThousandSimulationsKeepEveryByteAndLeakNothing) {
  const Credentials credentials = make_credentials();
  const std::optional<std::uint64_t> only = setting("LOOPYARD_SEED");
  const std::uint64_t count =
      only ? 1 : setting("LOOPYARD_SOAK_SIMULATIONS").value_or(common::is_sanitized() ? 100 : 1000);
  Ledger ledger;
  Footprint baseline;
  for (std::uint64_t index = 0; index < count; ++index) {
    const std::uint64_t seed = only.value_or(1) + index;
    const std::uint64_t trace = simulate(ledger, credentials, seed);
    ASSERT_THAT(ledger.faults(), IsEmpty()) << "To run it again: scripts/soak --sim --seed " << seed;
    if (index == count / 10) baseline = Footprint::measure();
    if (index % 50 != 0) continue;
    Ledger again;
    EXPECT_EQ(simulate(again, credentials, seed), trace) << "seed " << seed << " does not repeat itself";
  }
  print_counts(ledger);
  if (count < 100) return;
  EXPECT_THAT(Footprint::measure().growth_since(baseline), IsEmpty());
  EXPECT_THAT(ledger.missing(), IsEmpty()) << "these never happened";
}

}  // namespace
}  // namespace soak
