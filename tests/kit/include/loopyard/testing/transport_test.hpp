#pragma once

#include <string>
#include <vector>

#include <gtest/gtest.h>

#include <loopyard/testing/engine_test.hpp>
#include <loopyard/testing/transports.hpp>

namespace loopyard::testing {

/// Runs each of its tests once on every transport. One that is unusable here is skipped, with the reason.
///
///     struct Echo : loopyard::testing::TransportTest {};
///     LOOPYARD_ON_EVERY_TRANSPORT(Echo);
///
///     TEST_P(Echo, AnswersEachLine) { ... ServerBootstrap(group()) ... }
class TransportTest : public EngineTest, public ::testing::WithParamInterface<std::string> {
 public:
  /// The transport's name, in the letters that a test's name may have.
  [[nodiscard]] static std::string name_of(const ::testing::TestParamInfo<std::string>& info);

 protected:
  TransportTest() : EngineTest(GetParam()) {}
};

}  // namespace loopyard::testing

/// Write one of these once for each fixture, outside any function. Tests are then called `On/Echo.Name/epoll`.
#define LOOPYARD_ON_EVERY_TRANSPORT(Fixture) LOOPYARD_ON_TRANSPORTS(Fixture, ::loopyard::testing::all_transports())

/// Leaves out the simulation, for tests that use threads, descriptors or other programs.
#define LOOPYARD_ON_SYSTEM_TRANSPORTS(Fixture) LOOPYARD_ON_TRANSPORTS(Fixture, ::loopyard::testing::system_transports())

/// Takes names, as in `LOOPYARD_ON_TRANSPORTS(Echo, "epoll", "mine")`, or one vector of them.
#define LOOPYARD_ON_TRANSPORTS(Fixture, ...)                                                        \
  INSTANTIATE_TEST_SUITE_P(On, Fixture, ::testing::ValuesIn(std::vector<std::string>{__VA_ARGS__}), \
                           ::loopyard::testing::TransportTest::name_of)
