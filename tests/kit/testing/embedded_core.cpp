#include <optional>

#include <loopyard/bootstrap.hpp>
#include <loopyard/group_host.hpp>
#include <loopyard/testing/detail/embedded_core.hpp>
#include <loopyard/testing/manual_clock.hpp>

#include "null_transport.hpp"

namespace loopyard::testing::detail {

struct EmbeddedCore::State {
  State() {
    engine->add_transport<NullProvider>("embedded");
    loop =
        &engine->add_manual_loop("embedded", {.transport = "embedded", .chooser_factory = only_loop, .clock = clock});
    socket = &static_cast<NullProvider&>(*provider_of(loop->group())).socket;
  }

  /// So that no plugin file is needed.
  static std::unique_ptr<Chooser> only_loop(const ChooserSetup& /*setup*/) {
    struct First final : Chooser {
      std::size_t choose(const Loops& /*loops*/, const Hint& /*hint*/) noexcept override { return 0; }
    };
    return std::make_unique<First>();
  }

  CapturedLog log;
  Failure failure;
  std::shared_ptr<ManualClock> clock = std::make_shared<ManualClock>();
  std::optional<Engine> engine{std::in_place, EngineOptions{.log_sink = log.sink(), .log_level = LogLevel::info}};
  ManualLoop* loop = nullptr;
  NullSocket* socket = nullptr;
  Channel channel;
};

EmbeddedCore::EmbeddedCore() : state_(std::make_unique<State>()) {}
EmbeddedCore::~EmbeddedCore() = default;

const Channel& EmbeddedCore::channel() const noexcept { return state_->channel; }
CapturedLog& EmbeddedCore::log() noexcept { return state_->log; }

void EmbeddedCore::open(const ChannelOptions& options, const PipelineInitializer& initializer) {
  const auto fill = [&](Pipeline& pipeline) {
    state_->channel = pipeline.channel();
    pipeline.edit([&] { initializer(pipeline); });
  };
  Bootstrap bootstrap(*state_->loop);
  bootstrap.options(options).connect_timeout(Duration::zero()).pipeline(fill).connect("127.0.0.1:1").get();
  run_pending_tasks();
}

void EmbeddedCore::run(Task operation) {
  if (state_->loop->in_event_loop()) return operation();
  const Future<void> done = state_->loop->submit(std::move(operation));
  run_pending_tasks();
  done.get();
}

void EmbeddedCore::run_pending_tasks() {
  if (state_->loop->in_event_loop()) return;
  while (state_->loop->run_once(Duration::zero())) {
    // A closing channel waits for the peer's FIN, and this peer obliges.
    if (state_->socket->output_shut && !channel().is_active()) state_->socket->peer_sent_fin = true;
  }
}

void EmbeddedCore::advance_time(Delay delay) noexcept { state_->clock->advance(delay); }

void EmbeddedCore::shutdown_input() {
  state_->socket->peer_sent_fin = true;
  run_pending_tasks();
}

void EmbeddedCore::check_exception() {
  if (const Failure first = std::exchange(state_->failure, {})) first.rethrow();
}

void EmbeddedCore::record(const Failure& failure) {
  if (!state_->failure) state_->failure = failure;
}

void EmbeddedCore::require_open() const {
  if (!channel().is_open()) throw Error("the embedded channel has closed", Errc::channel_closed);
}

bool EmbeddedCore::is_output_shut() const { return state_->socket->output_shut || !channel().is_active(); }

Promise<void> EmbeddedCore::checked_promise() {
  const Promise<void> written = channel().make_promise();
  written.future().add_listener([this](const Future<void>& done) { record(done.failure()); });
  return written;
}

void EmbeddedCore::close() {
  run([this] { channel().close(); });
  if (channel().is_open()) run([this] { channel().abort(); });
}

void EmbeddedCore::discard() noexcept {
  state_->loop->shutdown();
  state_->engine.reset();
}

}  // namespace loopyard::testing::detail
