#pragma once

#include <optional>
#include <string>

#include <loopyard/manifest.hpp>
#include <loopyard/tls_context.hpp>

namespace loopyard::cli {

/// What a server's connections pass through before its service: the PROXY header, then TLS.
class Entrance {
 public:
  /// Reads the server's certificates. Throws `Error`, naming its place in the manifest.
  explicit Entrance(const ServerEntry& server);

  [[nodiscard]] PipelineInitializer before(PipelineInitializer service) const;

  /// Later handshakes use the certificates of `fresh`.
  void take_certificates(const Entrance& fresh) const noexcept;

  /// A shell line that talks to the server, given the one that would talk to its bare service.
  [[nodiscard]] std::string example(const Address& address, const std::string& bare) const;

  /// As in ` with TLS`, or nothing.
  [[nodiscard]] std::string description() const;

 private:
  bool proxy_protocol_;
  std::string certificate_;
  std::optional<TlsServerContext> tls_;
};

}  // namespace loopyard::cli
