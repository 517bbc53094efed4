#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include <loopyard/engine.hpp>
#include <loopyard/testing/captured_log.hpp>

namespace loopyard::testing {

/// A GoogleTest fixture with an engine on one transport, and the base of `TransportTest` and `SimulationTest`.
/// A test that fails prints the engine's log, and its seed if it was simulated. [the test's thread]
///
/// The engine stops in `TearDown`, so handlers may refer to a fixture's members. If they refer to the test's local
/// variables, call `stop_engine` before those die.
class EngineTest : public ::testing::Test {
 public:
  /// Made at the first call, so a constructor or a test can change `engine_options` before it.
  [[nodiscard]] Engine& engine();
  [[nodiscard]] EngineOptions& engine_options() noexcept { return options_; }

  /// Has everything from `info` up, unless `engine_options` says otherwise.
  [[nodiscard]] CapturedLog& log() noexcept { return log_; }

  /// The transport under test, with its options.
  [[nodiscard]] const PluginChoice& transport() const noexcept { return transport_; }

  /// A group of two loops called `test`, made at the first call.
  [[nodiscard]] EventLoopGroup& group();

  /// A group on the transport under test, and with one loop, unless `options` say otherwise.
  EventLoopGroup& add_group(const std::string& name, GroupOptions options = {});

  /// Whether the clock is virtual and the loops run on the test's thread, only while it waits.
  [[nodiscard]] bool is_simulated();

  /// Steps the simulation, or waits for the loops' threads, until `condition` holds. Returns false at the timeout,
  /// which in a simulation is virtual. The condition runs on this thread, so share state with it through atomics.
  [[nodiscard]] bool run_until(const std::function<bool()>& condition, Delay timeout = std::chrono::seconds(10));

  /// Swaps every group, and waits. Throws if that fails.
  void swap_transport(const TransportChoice& choice);

  /// Swaps to the next usable transport that can take the sockets. A simulation swaps to itself.
  void swap_transport();

  /// Does that again and again, with `pause` between, until `stop_swapping`. A swap that fails, fails the test.
  /// The pause is timed by the first group's first loop.
  void keep_swapping(Delay pause = std::chrono::milliseconds(1));
  void stop_swapping();

  /// How many swaps the calls above have completed. [any thread]
  [[nodiscard]] std::size_t swaps() const noexcept;

  /// Destroys the engine, which drains its groups and joins their threads. The next `engine()` makes a new one.
  void stop_engine();

 protected:
  /// Skips the test if the transport is unusable here. `sim` with no options takes its seed from `LOOPYARD_SEED`, or
  /// else uses `default_seed`.
  explicit EngineTest(PluginChoice transport = default_transport, std::uint64_t default_seed = 1);
  ~EngineTest() override;

  void TearDown() override { stop_engine(); }

  [[nodiscard]] Simulator* simulator();

 private:
  class Swapper;

  [[nodiscard]] std::vector<PluginChoice> rotation();

  PluginChoice transport_;
  std::optional<std::uint64_t> seed_;
  CapturedLog log_;
  EngineOptions options_;
  std::shared_ptr<Swapper> swapper_;
  std::optional<Engine> engine_;
  EventLoopGroup* group_ = nullptr;
};

}  // namespace loopyard::testing
