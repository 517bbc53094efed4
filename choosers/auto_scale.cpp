#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <stdexcept>
#include <string>
#include <vector>

#include <loopyard/plugin.hpp>
#include <loopyard/plugin_options.hpp>

#include "counter.hpp"

namespace loopyard::choosers {
namespace {

struct Policy {
  explicit Policy(const ChooserSetup& setup) {
    const PluginOptions options(setup.options, {"min_loops", "max_loops", "window_ms", "scale_down_below",
                                                "scale_up_above", "down_step", "up_step", "patience"});
    max_loops = options.integer("max_loops", setup.loop_count, 1, setup.loop_count);
    // Windows are judged by a caller that needs a loop, so the last one would be woken as soon as it was suspended.
    min_loops = std::max<std::size_t>(options.integer<std::size_t>("min_loops", 1, 0, max_loops), 1);
    window = std::chrono::milliseconds(options.integer("window_ms", 500, 1));
    down_step = options.integer<std::size_t>("down_step", 1, 1, 65'536);
    up_step = options.integer("up_step", max_loops, 1, 65'536);
    patience = options.integer<std::size_t>("patience", 1, 0, 1'000);
    scale_down_below = options.number("scale_down_below", 0.2, 0.0, 1.0);
    scale_up_above = options.number("scale_up_above", 0.7, 0.0, 1.0);
    if (scale_down_below >= scale_up_above) {
      throw std::invalid_argument("scale_down_below (" + std::to_string(scale_down_below) +
                                  ") must be less than scale_up_above (" + std::to_string(scale_up_above) + ")");
    }
  }

  std::size_t min_loops;
  std::size_t max_loops;
  Duration window;
  std::size_t down_step;
  std::size_t up_step;
  std::size_t patience;
  double scale_down_below;
  double scale_up_above;
};

/// Rotates over as few loops as the load needs. A suspended loop gets no new work, so its thread sleeps.
/// There is no timer: the first caller after a window ends judges it, while the others go on choosing.
class AutoScale final : public Chooser {
 public:
  explicit AutoScale(const ChooserSetup& setup)
      : policy_(setup), log_(setup.log), records_(policy_.max_loops), rota_(policy_.max_loops) {
    publish_rota();
  }

  std::size_t choose(const Loops& loops, const Hint& /*hint*/) noexcept override {
    const TimePoint now = loops.now();
    TimePoint end = window_end_.load(std::memory_order_relaxed);
    if (now >= end && end != never && window_end_.compare_exchange_strong(end, never, std::memory_order_acquire)) {
      judge(loops, now, end == TimePoint::min());
      window_end_.store(after(now, policy_.window), std::memory_order_release);
    }
    return rota_[turn_.next() % rota_size_.load(std::memory_order_acquire)].load(std::memory_order_relaxed);
  }

 private:
  struct Record {
    bool active = true;
    Duration busy_time{};  // when the window began
    double utilisation = 0;
    std::size_t busy_windows = 0;  // in a row
    std::size_t idle_windows = 0;
  };

  void judge(const Loops& loops, TimePoint now, bool first) noexcept {
    const Duration elapsed = first ? policy_.window : now - window_start_;
    window_start_ = now;
    for (std::size_t loop = 0; loop < records_.size(); ++loop) {
      const Duration busy_time = loops.busy_time(loop);
      Record& record = records_[loop];
      record.utilisation = std::chrono::duration<double>(busy_time - record.busy_time) / elapsed;
      record.busy_time = busy_time;
    }
    if (first) return;

    // Windows that passed with no caller count at their average. After growth it is stale: the new loops had no work.
    const std::size_t before = active_;
    auto windows = std::min(static_cast<std::size_t>(elapsed / policy_.window), policy_.patience + records_.size());
    for (; windows > 0; --windows) {
      count_window();
      if (grow()) break;
      shrink(loops);
    }
    publish_rota();
    if (active_ != before && log_.is_enabled(LogLevel::debug)) {
      log_.write(LogLevel::debug, "auto_scale: " + std::to_string(active_) + " loops are active");
    }
  }

  void count_window() noexcept {
    for (Record& record : records_) {
      const bool busy = record.active && record.utilisation > policy_.scale_up_above;
      const bool idle = record.active && record.utilisation < policy_.scale_down_below;
      record.busy_windows = busy ? record.busy_windows + 1 : 0;
      record.idle_windows = idle ? record.idle_windows + 1 : 0;
    }
  }

  bool grow() noexcept {
    const auto overloaded = static_cast<std::size_t>(std::count_if(
        records_.begin(), records_.end(), [this](const Record& each) { return each.busy_windows > policy_.patience; }));
    const std::size_t target = std::min(active_ + std::min(overloaded, policy_.up_step), policy_.max_loops);
    if (target == active_) return false;
    for (auto record = records_.begin(); active_ < target; ++record) {
      if (record->active) continue;
      record->active = true;
      ++active_;
    }
    return true;
  }

  void shrink(const Loops& loops) noexcept {
    const std::size_t target = active_ - std::min(policy_.down_step, active_ - policy_.min_loops);
    for (std::size_t loop = records_.size(); loop-- > 0 && active_ > target;) {
      Record& record = records_[loop];
      if (record.idle_windows <= policy_.patience || loops.channels(loop) > 0) continue;
      record.active = false;
      --active_;
    }
  }

  /// A caller that reads the rota meanwhile may get a loop from the old one, which is still a loop.
  void publish_rota() noexcept {
    std::size_t size = 0;
    for (std::size_t loop = 0; loop < records_.size(); ++loop) {
      if (records_[loop].active) rota_[size++].store(loop, std::memory_order_relaxed);
    }
    rota_size_.store(size, std::memory_order_release);
  }

  const Policy policy_;
  Log& log_;

  // For the one caller that has set `window_end_` to `never`.
  std::vector<Record> records_;
  std::size_t active_ = records_.size();
  TimePoint window_start_;

  std::atomic<TimePoint> window_end_{TimePoint::min()};  // the first call begins the first window
  std::vector<std::atomic<std::size_t>> rota_;           // the active loops come first
  std::atomic<std::size_t> rota_size_{0};
  Counter turn_;
};

}  // namespace
}  // namespace loopyard::choosers

LOOPYARD_CHOOSER_PLUGIN("auto_scale", loopyard::choosers::AutoScale)
