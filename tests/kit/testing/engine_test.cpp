#include <algorithm>
#include <atomic>
#include <cctype>
#include <charconv>
#include <cstdlib>
#include <iostream>
#include <mutex>
#include <random>
#include <thread>

#include <loopyard/group_host.hpp>
#include <loopyard/testing/simulation_test.hpp>
#include <loopyard/testing/transport_test.hpp>

namespace loopyard::testing {

namespace {

std::uint64_t seed_from_environment(std::uint64_t fallback) {
  const char* variable = std::getenv("LOOPYARD_SEED");
  if (variable == nullptr || *variable == '\0') return fallback;
  const std::string_view text = variable;
  std::uint64_t seed = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), seed);
  if (error != std::errc() || end != text.end()) {
    throw Error("LOOPYARD_SEED is \"" + std::string(text) + "\": set it to the whole number that a test printed");
  }
  return seed;
}

void skip_if_unusable(const std::string& transport) {
  const std::string why = why_unusable(transport);
  if (!why.empty()) GTEST_SKIP() << transport << " is unusable here: " << why;
}

}  // namespace

/// Swaps an engine round a list of transports. Its timers and listeners may outlive the engine and the fixture.
class EngineTest::Swapper : public std::enable_shared_from_this<Swapper> {
 public:
  void start(Engine& engine, std::vector<PluginChoice> rotation, Duration pause) {
    stop();
    const std::scoped_lock lock(mutex_);
    engine_ = &engine;
    rotation_ = std::move(rotation);
    pause_ = pause;
    swap_later();
  }

  void stop() {
    std::unique_lock lock(mutex_);
    engine_ = nullptr;
    ++run_;
    const Future<void> last = std::exchange(under_way_, {});
    lock.unlock();
    if (last.is_valid()) last.wait();
  }

  [[nodiscard]] const PluginChoice& next_of(const std::vector<PluginChoice>& rotation) {
    return rotation[++started_ % rotation.size()];
  }

  std::atomic<std::size_t> completed{0};

 private:
  [[nodiscard]] bool is_ending() const {
    return std::ranges::any_of(engine_->groups(), [](EventLoopGroup* group) { return group->is_shutting_down(); });
  }

  void swap_later() {
    try {
      (*engine_->groups().front())[0].schedule([self = shared_from_this(), run = run_] { self->swap(run); }, pause_);
    } catch (const RejectedExecution& refusal) {
      if (!is_ending()) ADD_FAILURE() << "swapping has stopped: " << refusal.what();
    }
  }

  void swap(std::size_t run) {
    std::unique_lock lock(mutex_);
    if (run != run_) return;
    const Future<void> swapped = under_way_ = engine_->swap_transport(next_of(rotation_));
    lock.unlock();
    swapped.add_listener([self = shared_from_this(), run](const Future<void>& done) { self->finish(run, done); });
  }

  void finish(std::size_t run, const Future<void>& done) {
    const std::scoped_lock lock(mutex_);
    if (run != run_) return;
    if (done.is_success()) {
      ++completed;
    } else if (!is_ending()) {
      ADD_FAILURE() << "a swap failed: " << done.failure().message();
      return;
    }
    swap_later();
  }

  std::mutex mutex_;
  Engine* engine_ = nullptr;
  std::size_t run_ = 0;  // tells the timers of an earlier `start` from those of this one
  std::atomic<std::size_t> started_{0};
  std::vector<PluginChoice> rotation_;
  Duration pause_{};
  Future<void> under_way_;
};

EngineTest::EngineTest(PluginChoice transport, std::uint64_t default_seed)
    : transport_(std::move(transport)),
      options_{.plugin_paths = plugin_paths(), .log_sink = log_.sink(), .log_level = LogLevel::info},
      swapper_(std::make_shared<Swapper>()) {
  options_.limits.max_blocked_time = std::chrono::seconds(30);  // a busy machine adds nothing to the log
  // Skipping here rather than in SetUp keeps a derived fixture's SetUp from running at all.
  skip_if_unusable(transport_.name);
  if (transport_ == PluginChoice("sim")) {
    seed_ = seed_from_environment(default_seed);
    transport_.options = "{\"seed\":" + std::to_string(*seed_) + "}";
    RecordProperty("seed", std::to_string(*seed_));
  }
}

EngineTest::~EngineTest() {
  stop_engine();
  if (!HasFailure()) return;
  if (const std::string lines = log_.text(); !lines.empty()) std::cout << "The engine's log:\n" << lines;
  if (seed_) std::cout << "To run this simulation again, set LOOPYARD_SEED=" << *seed_ << '\n';
  std::cout.flush();
}

Engine& EngineTest::engine() { return engine_ ? *engine_ : engine_.emplace(options_); }

EventLoopGroup& EngineTest::group() {
  if (group_ == nullptr) group_ = &add_group("test", {.threads = 2});
  return *group_;
}

EventLoopGroup& EngineTest::add_group(const std::string& name, GroupOptions options) {
  if (options.threads == 0) options.threads = 1;
  if (options.transport.candidates.empty()) options.transport = transport_;
  return engine().add_group(name, std::move(options));
}

void EngineTest::stop_engine() {
  swapper_->stop();
  group_ = nullptr;
  engine_.reset();
}

Simulator* EngineTest::simulator() {
  for (const EventLoopGroup* each : engine().groups()) {
    const auto provider = provider_of(*each);
    if (provider && provider->simulator() != nullptr) return provider->simulator();
  }
  return nullptr;
}

bool EngineTest::is_simulated() {
  if (engine().groups().empty()) static_cast<void>(group());
  return simulator() != nullptr;
}

bool EngineTest::run_until(const std::function<bool()>& condition, Delay timeout) {
  if (Simulator* simulation = engine_ ? simulator() : nullptr) {
    const TimePoint deadline = after(simulation->now(), timeout);
    while (!condition()) {
      if (!simulation->step(deadline)) return condition();
    }
    return true;
  }
  const TimePoint deadline = after(std::chrono::steady_clock::now(), timeout);
  for (std::chrono::microseconds pause(20); !condition(); pause = std::min(2 * pause, decltype(pause)(1000))) {
    if (std::chrono::steady_clock::now() >= deadline) return condition();
    std::this_thread::sleep_for(pause);
  }
  return true;
}

std::vector<PluginChoice> EngineTest::rotation() {
  std::vector<PluginChoice> choices{transport_};
  if (is_simulated()) return choices;
  for (const std::string& name : usable_system_transports()) {
    if (name != transport_.name) choices.emplace_back(name);
  }
  return choices;
}

void EngineTest::swap_transport(const TransportChoice& choice) {
  engine().swap_transport(choice).get();
  ++swapper_->completed;
}

void EngineTest::swap_transport() { swap_transport(swapper_->next_of(rotation())); }

void EngineTest::keep_swapping(Delay pause) { swapper_->start(engine(), rotation(), pause); }

void EngineTest::stop_swapping() { swapper_->stop(); }

std::size_t EngineTest::swaps() const noexcept { return swapper_->completed; }

std::string TransportTest::name_of(const ::testing::TestParamInfo<std::string>& info) {
  std::string name = info.param;
  std::ranges::replace_if(name, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
  return name;
}

SimulationTest::SimulationTest() : EngineTest("sim", std::random_device()()) {}

SimulatedNetwork& SimulationTest::network() {
  SimulatedNetwork* found = is_simulated() ? SimulatedNetwork::from(simulator()) : nullptr;
  if (found == nullptr) throw Error("no group runs on sim: make the groups with the fixture's add_group");
  return *found;
}

void SimulationTest::run_for(Delay duration) {
  SimulatedNetwork& simulation = network();
  for (const TimePoint end = after(simulation.now(), duration); simulation.step(end);) {
  }
}

}  // namespace loopyard::testing
