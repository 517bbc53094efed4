// The simulated network as a plugin: its options, and its provider.

#include <arpa/inet.h>
#include <sys/socket.h>

#include <stdexcept>
#include <string>

#include <loopyard/plugin.hpp>
#include <loopyard/plugin_options.hpp>

#include "sim_transport.hpp"

namespace loopyard::sim {

namespace {

NetworkFaults read_faults(const PluginOptions& options) {
  const auto delay = [&](std::string_view key) {
    constexpr double a_day = 86'400'000;
    return std::chrono::round<Duration>(std::chrono::duration<double, std::milli>(options.number(key, 0, 0, a_day)));
  };
  const auto chance = [&](std::string_view key) { return options.number(key, 0, 0, 1); };
  return {.latency = delay("latency_ms"),
          .jitter = delay("jitter_ms"),
          .short_reads = chance("short_reads"),
          .short_writes = chance("short_writes"),
          .resets = chance("resets"),
          .refused_connects = chance("refused_connects"),
          .datagram_loss = chance("datagram_loss")};
}

[[noreturn]] void refuse_partitions(const nlohmann::json& wrong) {
  throw std::invalid_argument(
      R"(its option "partitions" must list pairs of numeric hosts, as in [["127.0.0.1", "10.0.0.2"]], not )" +
      wrong.dump());
}

Address read_host(const nlohmann::json& value) {
  if (!value.is_string()) refuse_partitions(value);
  const auto& text = value.get_ref<const std::string&>();
  const bool is_ipv6 = text.find(':') != std::string::npos;
  Address host{.family = is_ipv6 ? Family::ipv6 : Family::ipv4};
  if (::inet_pton(is_ipv6 ? AF_INET6 : AF_INET, text.c_str(), host.bytes.data()) != 1) refuse_partitions(value);
  return host;
}

class SimProvider final : public TransportProvider {
 public:
  explicit SimProvider(const ProviderSetup& setup)
      : SimProvider(setup.log, {setup.options,
                                {"seed", "latency_ms", "jitter_ms", "short_reads", "short_writes", "resets",
                                 "refused_connects", "datagram_loss", "partitions"}}) {}

  [[nodiscard]] Capabilities capabilities() const noexcept override { return {.system_sockets = false}; }
  [[nodiscard]] Simulator* simulator() noexcept override { return &network_; }
  [[nodiscard]] Transport* create(const TransportSetup& setup, Reason& reason) noexcept override {
    return make_or_explain<SimTransport>(reason, network_, setup);
  }

 private:
  SimProvider(Log& log, const PluginOptions& options) : network_(options.integer<std::uint64_t>("seed", 1), log) {
    network_.set_faults(read_faults(options));
    const nlohmann::json partitions = options.json().value("partitions", nlohmann::json::array());
    if (!partitions.is_array()) refuse_partitions(partitions);
    for (const nlohmann::json& pair : partitions) {
      if (!pair.is_array() || pair.size() != 2) refuse_partitions(pair);
      network_.partition(read_host(pair[0]), read_host(pair[1]));
    }
    log.write(LogLevel::info, "the simulated network has seed " + std::to_string(network_.seed()));
  }

  Network network_;
};

}  // namespace

}  // namespace loopyard::sim

LOOPYARD_TRANSPORT_PLUGIN("sim", loopyard::sim::SimProvider)
