#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <random>
#include <string_view>
#include <vector>

#include <loopyard/log.hpp>
#include <loopyard/simulator.hpp>

namespace loopyard::sim {

/// The clock, the dice and the trace of a simulation, and the order in which its loops take their turns.
class Scheduler {
 public:
  Scheduler(std::uint64_t seed, Log& log) : log_(log), random_(seed) {}

  [[nodiscard]] TimePoint now() const noexcept { return now_.load(std::memory_order_relaxed); }

  void join(SteppedLoop& loop);
  void leave(SteppedLoop& loop);
  bool step(TimePoint limit);

  /// Adds to, or takes from, the number of sockets that `loop` has something to hear about.
  void count_news(const SteppedLoop& loop, int change);

  /// Runs `action` between two turns, once the clock has reached `due`.
  void at(TimePoint due, std::function<void()> action) { actions_.emplace(due, std::move(action)); }

  // The standard's distributions differ between libraries, and a seed must replay anywhere.
  [[nodiscard]] std::uint64_t below(std::uint64_t bound) { return bound <= 1 ? 0 : random_() % bound; }
  [[nodiscard]] bool happens(double chance) {
    return chance > 0 && static_cast<double>(random_() >> 11) * 0x1p-53 < chance;
  }

  void trace(std::string_view what, std::int64_t subject, std::size_t amount = 0);
  [[nodiscard]] std::uint64_t trace_hash() const noexcept { return hash_; }

 private:
  struct Member {
    SteppedLoop* loop;
    std::int64_t number;
    int news = 0;
    bool stepping = false;
  };

  [[nodiscard]] Member* find(const SteppedLoop& loop);
  void run_due_actions();
  void move_clock(TimePoint to);
  void take_turn(Member& member);

  Log& log_;
  std::mt19937_64 random_;
  std::atomic<TimePoint> now_{};
  std::multimap<TimePoint, std::function<void()>> actions_;
  std::vector<Member> members_;
  std::vector<Member*> ready_;
  std::int64_t joined_ = 0;
  std::size_t turns_since_idle_ = 0;
  std::uint64_t hash_ = 0xcbf29ce484222325;
};

}  // namespace loopyard::sim
