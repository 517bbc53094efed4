#include "entrance.hpp"

#include <fmt/format.h>

#include <loopyard/proxy_protocol.hpp>
#include <loopyard/tls.hpp>

#include "shell.hpp"

namespace loopyard::cli {
namespace {

/// Stands before a service, which sees a channel become active only once its header and handshake have passed.
/// Their failures are the peer's doing and have closed its channel, and no peer should be able to fill the log.
class Threshold final : public EventHandler {
 public:
  explicit Threshold(bool awaits_tls) noexcept : awaits_tls_(awaits_tls) {}

  void on_active(Context& context) override {
    if (!awaits_tls_) admit(context);
  }

  void on_user_event(Context& context, const std::any& event) override {
    if (event.type() == typeid(TlsSession)) admit(context);
    context.fire_user_event(event);
  }

  void on_error(Context& context, const Failure& failure) override {
    const bool is_from_tls = failure.code().category().name() == std::string_view("loopyard.tls");
    if (is_admitted_ && !is_from_tls) context.fire_error(failure);
  }

 private:
  void admit(Context& context) {
    is_admitted_ = true;
    context.fire_active();
  }

  bool awaits_tls_;
  bool is_admitted_ = false;
};

/// Offered only where it could overwrite nothing.
[[maybe_unused]] std::string how_to_make(const TlsEntry& files) {
  std::error_code error;
  if (exists(files.certificate, error) || exists(files.key, error)) return {};
  return fmt::format(
      ". To try it out, make a self-signed certificate and its key with:\n  openssl req -x509 -newkey ec -pkeyopt "
      "ec_paramgen_curve:P-256 -noenc -days 365 -subj /CN=localhost -addext subjectAltName=DNS:localhost,IP:127.0.0.1 "
      "-keyout {} -out {}",
      shell_word(files.key.string()), shell_word(files.certificate.string()));
}

}  // namespace

Entrance::Entrance(const ServerEntry& server) : proxy_protocol_(server.proxy_protocol) {
  if (!server.tls) return;
  const TlsEntry& entry = *server.tls;
  certificate_ = entry.certificate;
  if constexpr (LOOPYARD_HAS_TLS) {
    try {
      tls_.emplace(TlsServerOptions{.identities = {{entry.certificate, entry.key}},
                                    .protocols = entry.alpn,
                                    .client_ca = entry.client_ca,
                                    .limits = {.handshake_timeout = entry.handshake_timeout}});
    } catch (const Error& error) {
      throw Error(fmt::format("{}.tls: {}{}", server.place, error.what(), how_to_make(entry)));
    }
  } else {
    throw Error(server.place + ".tls: this loopyard was built without TLS; install OpenSSL 3 and build it again");
  }
}

PipelineInitializer Entrance::before(PipelineInitializer service) const {
  if (!proxy_protocol_ && !tls_) return service;
  return [self = *this, service = std::move(service)](Pipeline& pipeline) {
    if (self.proxy_protocol_) pipeline.emplace_back<ProxyProtocolDecoder>();
    if constexpr (LOOPYARD_HAS_TLS) {
      if (self.tls_) pipeline.emplace_back<TlsHandler>(*self.tls_);
    }
    pipeline.emplace_back<Threshold>(self.tls_.has_value());
    service(pipeline);
  };
}

void Entrance::take_certificates(const Entrance& fresh) const noexcept {
  if constexpr (LOOPYARD_HAS_TLS) {
    if (tls_ && fresh.tls_) tls_->replace(*fresh.tls_);
  }
}

std::string Entrance::example(const Address& address, const std::string& bare) const {
  if (const std::size_t scheme = bare.find("http://"); bare.starts_with("curl ") && scheme != std::string::npos) {
    const std::string line = tls_ ? fmt::format("{}https{} --cacert {}", bare.substr(0, scheme),
                                                bare.substr(scheme + 4), shell_word(certificate_))
                                  : bare;
    return proxy_protocol_ ? line + " --haproxy-protocol" : line;
  }
  if (proxy_protocol_) return "point a load balancer at it, such as HAProxy with send-proxy-v2";
  return tls_ ? openssl_client(address, certificate_) : bare;
}

std::string Entrance::description() const {
  if (proxy_protocol_) return tls_ ? " with the PROXY protocol and TLS" : " with the PROXY protocol";
  return tls_ ? " with TLS" : "";
}

}  // namespace loopyard::cli
