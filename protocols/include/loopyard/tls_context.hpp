#pragma once

#include <chrono>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <system_error>
#include <vector>

#include <loopyard/error.hpp>
#include <loopyard/time.hpp>

namespace loopyard {

namespace tls {
class Credentials;
}

/// Why a TLS connection failed. It is the code of the error that handlers get, and the channel's `close_reason`.
enum class TlsErrc {
  truncated = 1,        ///< The peer's FIN came with no close_notify, so the end of its data may be missing.
  handshake_cut_short,  ///< The peer's FIN came during the handshake.
  handshake_timed_out,
  close_timed_out,
  not_tls,
  nothing_in_common,  ///< No version, cipher or application protocol suits both ends.
  refused_by_peer,    ///< It sent a fatal alert.
  certificate_missing,
  certificate_untrusted,
  certificate_expired,  ///< Or not valid yet.
  wrong_name,
  protocol_error,
};

[[nodiscard]] std::error_code make_error_code(TlsErrc error) noexcept;

enum class TlsVersion { v1_2, v1_3 };

/// PEM files, which may be one and the same.
struct TlsIdentity {
  std::filesystem::path certificate;  ///< Its own first, then any intermediates.
  std::filesystem::path key;
  std::string key_password{};  ///< For an encrypted key. Nothing ever prompts for one.
};

/// What the options of both ends have in common.
struct TlsLimits {
  TlsVersion min_version = TlsVersion::v1_2;
  TlsVersion max_version = TlsVersion::v1_3;

  /// From when the channel is active. Zero is no limit.
  Duration handshake_timeout = std::chrono::seconds(10);

  /// From `close` until the socket is closed, however much is still unsent. With zero, the channel's `stall_timeout`
  /// and `close_grace` are the limits.
  Duration close_timeout = Duration::zero();
};

struct TlsServerOptions {
  /// A client gets those whose names cover the one that it asks for, or else the first.
  std::vector<TlsIdentity> identities;

  /// For ALPN, best first. A client that offers only others is refused.
  std::vector<std::string> protocols{};

  /// A PEM file. With one, each client needs a certificate that leads to one of those in it.
  std::filesystem::path client_ca{};

  /// Lets in a client that has no certificate. One that has a bad certificate is still refused.
  bool client_certificate_optional = false;

  TlsLimits limits{};
};

struct TlsClientOptions {
  /// A PEM file of the certificates to trust, in place of the system's.
  std::filesystem::path ca{};

  /// For a server that asks.
  std::optional<TlsIdentity> identity{};

  /// For ALPN.
  std::vector<std::string> protocols{};

  /// Checks neither chain nor name, so anyone on the way can read and change everything.
  bool insecure_accept_any_certificate = false;

  TlsLimits limits{};
};

/// A handle on the certificates and settings that many connections share; copies refer to the same. [any thread]
template <class Options>
class TlsContext {
 public:
  /// Reads the files, and so blocks. Throws `Error`, naming the file and the remedy.
  explicit TlsContext(const Options& options = {});
  TlsContext(const TlsContext&) = default;
  TlsContext& operator=(const TlsContext&) = default;

  /// Reads the files again, for handshakes that have yet to begin. If it throws, nothing has changed.
  void reload() const;

  /// Takes on all that `fresh` has. To change several contexts or none, make every fresh one first.
  void replace(const TlsContext& fresh) const noexcept;

 private:
  friend class TlsHandler;
  struct Shared;

  [[nodiscard]] std::shared_ptr<const tls::Credentials> credentials() const noexcept;

  std::shared_ptr<Shared> shared_;
};

extern template class TlsContext<TlsServerOptions>;
extern template class TlsContext<TlsClientOptions>;
using TlsServerContext = TlsContext<TlsServerOptions>;
using TlsClientContext = TlsContext<TlsClientOptions>;

}  // namespace loopyard

template <>
struct std::is_error_code_enum<loopyard::TlsErrc> : std::true_type {};
