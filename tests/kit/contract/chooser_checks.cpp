#include <algorithm>
#include <array>
#include <atomic>
#include <future>
#include <latch>
#include <limits>
#include <random>
#include <thread>
#include <vector>

#include <loopyard/testing/fake_loops.hpp>

#include "expect.hpp"

namespace loopyard::contract {

namespace {

using namespace std::chrono_literals;
using testing::FakeLoops;

/// Runs `body` for each of `sizes` that the chooser takes, which must be at least one.
void for_each_size(const ChooserMaker& make, std::initializer_list<std::size_t> sizes,
                   const std::function<void(Chooser&, FakeLoops&)>& body) {
  std::string refusal;
  bool tried = false;
  for (const std::size_t size : sizes) {
    std::shared_ptr<Chooser> chooser;
    const Verdict made = judge([&] { chooser = make(size); });
    if (!chooser) {
      refusal = made.reason;
      continue;
    }
    FakeLoops loops(size);
    body(*chooser, loops);
    tried = true;
  }
  expect(tried, "a chooser for some number of loops, but: " + refusal);
}

void every_hint_gives_an_index_in_range(const ChooserMaker& make) {
  const std::array<Address, 4> peers{{{},
                                      {.family = Family::ipv4, .port = 65535, .bytes = {255, 255, 255, 255}},
                                      {.family = Family::ipv6, .port = 1, .bytes = {0xfe, 0x80}},
                                      {.family = Family::unix_domain}}};
  for_each_size(make, {1, 2, 3, 4, 5, 7, 8, 16, 33, 64, 257}, [&](Chooser& chooser, FakeLoops& loops) {
    for (std::uint64_t call = 0; call < 2 * loops.size() + 50; ++call) {
      for (const Key key : {Key(), Key(call), Key(~call), Key(call << 56), Key("text")}) {
        loops.add_channel(chooser, {.key = key});
        loops.add_channel(chooser, {.key = key, .peer = &peers[call % peers.size()]});
      }
    }
  });
}

void every_load_gives_an_index_in_range(const ChooserMaker& make) {
  for_each_size(make, {1, 2, 3, 8, 13}, [](Chooser& chooser, FakeLoops& loops) {
    constexpr std::array<std::size_t, 4> counts{0, 1, 1000, std::numeric_limits<std::size_t>::max() / 2};
    constexpr std::array<Duration, 4> steps{0s, 1ms, 1s, 1h};
    std::minstd_rand random(static_cast<std::uint32_t>(loops.size()));
    for (int round = 0; round < 600; ++round) {
      const int phase = round / 100 % 3;  // all idle, all saturated, then mixed
      for (std::size_t loop = 0; loop < loops.size(); ++loop) {
        loops[loop].channels = counts[phase == 2 ? random() % 4 : phase == 1 ? 3 : 0];
        loops[loop].pending_tasks = counts[phase == 2 ? random() % 4 : phase == 1 ? 3 : 0];
        loops[loop].busy_ratio = phase == 2 ? static_cast<double>(random() % 101) / 100 : phase;
      }
      loops.advance(steps[random() % 4]);
      loops.add_channel(chooser);
    }
  });
}

void concurrent_calls_give_indexes_in_range(const ChooserMaker& make) {
  for_each_size(make, {3, 4}, [](Chooser& chooser, FakeLoops& loops) {
    std::atomic<bool> in_range = true;
    std::latch start(4);
    std::array<std::thread, 4> threads;
    for (std::thread& thread : threads) {
      thread = std::thread([&, own = loops]() mutable {
        start.arrive_and_wait();
        for (int call = 0; call < 10'000; ++call) {
          own[0].busy_ratio = call / 1000 % 2;
          own.advance(1ms);
          if (chooser.choose(own, {.key = call % 2 == 0 ? Key() : Key(call)}) >= own.size()) in_range = false;
        }
      });
    }
    for (std::thread& thread : threads) thread.join();
    expect(in_range, "an index in range from every thread");
  });
}

/// Holds its first caller inside `choose`, as if that thread had been descheduled there.
class StallingLoops final : public Loops {
 public:
  StallingLoops(std::size_t size, std::function<void()> stall) : Loops(size), stall_(std::move(stall)) {}

  std::size_t channels(std::size_t /*loop*/) const noexcept override { return stall<std::size_t>(); }
  std::size_t pending_tasks(std::size_t /*loop*/) const noexcept override { return stall<std::size_t>(); }
  double busy_ratio(std::size_t /*loop*/) const noexcept override { return stall<double>(); }
  Duration busy_time(std::size_t /*loop*/) const noexcept override { return stall<Duration>(); }
  TimePoint now() const noexcept override { return stall<TimePoint>(); }

 private:
  template <class Figure>
  Figure stall() const {
    if (stall_) std::exchange(stall_, nullptr)();
    return {};
  }

  mutable std::function<void()> stall_;
};

void a_stalled_caller_does_not_block_the_others(const ChooserMaker& make) {
  for_each_size(make, {3, 4}, [](Chooser& chooser, FakeLoops& loops) {
    std::future<void> other;
    bool blocked = false;
    const StallingLoops stalling(loops.size(), [&] {
      other = std::async(std::launch::async, [&] { loops.add_channel(chooser); });
      blocked = other.wait_for(2s) == std::future_status::timeout;
    });
    expect(chooser.choose(stalling, {}) < loops.size(), "an index in range");
    if (other.valid()) other.get();
    expect(!blocked, "choose not to wait for another call of it, as it does behind a lock");
  });
}

void choosing_does_not_sleep(const ChooserMaker& make) {
  for_each_size(make, {3, 4}, [](Chooser& chooser, FakeLoops& loops) {
    // The quickest of many calls, so that a busy machine cannot fail it.
    Duration quickest = forever;
    for (int call = 0; call < 50; ++call) {
      const auto start = std::chrono::steady_clock::now();
      loops.add_channel(chooser);
      quickest = std::min<Duration>(quickest, std::chrono::steady_clock::now() - start);
    }
    expect(quickest < 1ms, "choose to return at once, but every call took a millisecond or more");
  });
}

}  // namespace

Verdict ChooserCheck::run(const ChooserMaker& make) const {
  return judge([&] { body(make); });
}

std::span<const ChooserCheck> chooser_checks() {
  static constexpr ChooserCheck all[] = {
      LOOPYARD_CHECK(every_hint_gives_an_index_in_range),
      LOOPYARD_CHECK(every_load_gives_an_index_in_range),
      LOOPYARD_CHECK(concurrent_calls_give_indexes_in_range),
      LOOPYARD_CHECK(a_stalled_caller_does_not_block_the_others),
      LOOPYARD_CHECK(choosing_does_not_sleep),
  };
  return all;
}

}  // namespace loopyard::contract
