#include "services.hpp"

#include <array>
#include <stdexcept>

#include <fmt/format.h>

#include <loopyard/handler.hpp>
#include <loopyard/idle.hpp>
#include <loopyard/length_field.hpp>
#include <loopyard/plugin_options.hpp>

#include "http.hpp"
#include "idle_timeout.hpp"
#include "proxy.hpp"
#include "shell.hpp"

namespace loopyard::cli {
namespace {

class Echo final : public Handler<ByteView> {
 public:
  void on_read(Context& context, ByteView data) override { context.write(data); }

  /// A peer that is still taking its answer is not idle. One that has backed it up is left to the stall timeout.
  void on_user_event(Context& context, const std::any& event) override {
    const auto* const idle = std::any_cast<Idle>(&event);
    if (idle == nullptr) return;
    if (!answer_.goes_on(*idle, context.undelivered_bytes()) && context.is_reading()) context.close();
  }

  /// What goes wrong here is the peer's doing, and no peer should be able to fill the log.
  void on_error(Context& context, const Failure& /*failure*/) override { context.close(); }

 private:
  OutputProgress answer_;
};

/// An echo writes only what it has read, so watching the reads is enough, and cheaper.
void watch_reads(Pipeline& pipeline, Duration timeout) {
  if (timeout != Duration::zero()) pipeline.emplace_back<IdleDetector>(IdleTimes{.reader = timeout});
}

std::string send_hello(const Address& address) { return "echo hello | " + netcat(address); }

Service echo(std::string_view json) {
  return {[timeout = read_idle_timeout(PluginOptions(json, {"idle_timeout_ms"}))](Pipeline& pipeline) {
            watch_reads(pipeline, timeout);
            pipeline.emplace_back<Echo>();
          },
          send_hello};
}

Service framed_echo(std::string_view json) {
  const PluginOptions options(json, {"max_body_bytes", "idle_timeout_ms"});
  LengthField field;
  field.max_frame_bytes = field.size + options.integer<std::size_t>("max_body_bytes", 16 << 20, 0, 1 << 30);
  return {[field, timeout = read_idle_timeout(options)](Pipeline& pipeline) {
            watch_reads(pipeline, timeout);
            pipeline.emplace_back<LengthFieldDecoder>(field);
            pipeline.emplace_back<LengthFieldPrepender>();
            pipeline.emplace_back<Echo>();
          },
          [](const Address& address) { return R"(printf '\0\0\0\5hello' | )" + netcat(address) + " | od -c"; }};
}

Service proxy(std::string_view json) { return {proxy_pipeline(json), send_hello}; }

struct KnownService {
  std::string_view name;
  Service (*make)(std::string_view options);
};

constexpr std::array known_services{KnownService{"echo", echo}, KnownService{"framed-echo", framed_echo},
                                    KnownService{"http", http_service}, KnownService{"proxy", proxy}};

}  // namespace

Service make_service(const ServerEntry& server) {
  std::string names;
  for (const KnownService& known : known_services) {
    names += fmt::format("{}\"{}\"", names.empty() ? "" : " or ", known.name);
    if (known.name != server.service) continue;
    try {
      return known.make(server.options);
    } catch (const std::invalid_argument& error) {
      throw Error(fmt::format("{}.options: service \"{}\" refused: {}", server.place, known.name, error.what()));
    }
  }
  throw Error(fmt::format("{}.service must be {}, not {:?}", server.place, names, server.service));
}

}  // namespace loopyard::cli
