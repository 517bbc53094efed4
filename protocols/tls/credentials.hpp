#pragma once

#include <map>
#include <string>
#include <variant>
#include <vector>

#include "pem.hpp"

namespace loopyard::tls {

/// One reading of a context's files. It never changes, and each connection keeps the one that it began with.
class Credentials {
 public:
  explicit Credentials(const TlsServerOptions& options);
  explicit Credentials(const TlsClientOptions& options);
  Credentials(const Credentials&) = delete;
  Credentials& operator=(const Credentials&) = delete;

  [[nodiscard]] SSL_CTX* native() const noexcept { return context_.get(); }
  [[nodiscard]] const TlsLimits& limits() const noexcept { return limits_; }

  template <class Options>
  [[nodiscard]] const Options& options() const {
    return std::get<Options>(options_);
  }

 private:
  Credentials(const SSL_METHOD* method, const TlsLimits& limits, const std::vector<std::string>& protocols);

  void add_identity(const TlsIdentity& files);
  void trust(const std::filesystem::path& file, bool tell_clients);
  [[nodiscard]] bool choose_identity(SSL& ssl) const;
  [[nodiscard]] std::string_view choose_protocol(std::string_view offered) const noexcept;

  std::variant<TlsServerOptions, TlsClientOptions> options_;
  TlsLimits limits_;
  std::string protocols_;  // as on the wire: each after its length
  std::vector<Identity> identities_;
  std::map<std::string, std::vector<std::size_t>> identities_by_name_;  // the earliest last
  Owned<SSL_CTX> context_;
};

}  // namespace loopyard::tls
