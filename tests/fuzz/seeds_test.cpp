#include <random>

#include <gtest/gtest.h>

#include "target.hpp"

namespace fuzz {

void PrintTo(const Target& target, std::ostream* out) { *out << target.name; }

namespace {

using FuzzTarget = ::testing::TestWithParam<Target>;

TEST_P(FuzzTarget, HoldsForItsSeedsAndForDamagedCopies) {
  std::minstd_rand random(1);
  std::size_t accepted = 0;
  for (const std::string& seed : GetParam().seeds) {
    SCOPED_TRACE(escaped(seed));
    accepted += GetParam().check(seed) ? 1U : 0U;
    for (int copy = 0; copy < 8; ++copy) {
      std::string damaged = seed;
      const std::size_t at = random() % seed.size();
      damaged[at] = static_cast<char>(random());
      EXPECT_NO_THROW(GetParam().check(damaged)) << escaped(damaged);
    }
  }
  EXPECT_GT(accepted, 0U) << "no seed gets past the reader";
  EXPECT_LT(accepted, GetParam().seeds.size()) << "no seed is refused";
}

INSTANTIATE_TEST_SUITE_P(, FuzzTarget, ::testing::ValuesIn(targets()), ::testing::PrintToStringParamName());

}  // namespace
}  // namespace fuzz
