#pragma once

#include <loopyard/simulated_network.hpp>
#include <loopyard/testing/engine_test.hpp>

namespace loopyard::testing {

/// A fixture on the simulated network, with a new seed each time. A test that fails prints its seed, and runs the same
/// way again with that number in the environment variable `LOOPYARD_SEED`.
class SimulationTest : public EngineTest {
 public:
  /// Lives as long as the engine.
  [[nodiscard]] SimulatedNetwork& network();

  /// Runs everything that is due in the next `duration` of virtual time.
  void run_for(Delay duration);

 protected:
  SimulationTest();
};

}  // namespace loopyard::testing
