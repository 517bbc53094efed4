#include <fmt/format.h>

#include "openssl.hpp"

namespace loopyard {
namespace tls {
namespace {

class Category final : public std::error_category {
 public:
  [[nodiscard]] const char* name() const noexcept override { return "loopyard.tls"; }

  [[nodiscard]] std::string message(int code) const override {
    // clang-format off
    switch (static_cast<TlsErrc>(code)) {
      case TlsErrc::truncated: return "the peer closed without a TLS close_notify, so its data may be incomplete";
      case TlsErrc::handshake_cut_short: return "the peer closed during the TLS handshake";
      case TlsErrc::handshake_timed_out: return "the TLS handshake took longer than handshake_timeout";
      case TlsErrc::close_timed_out: return "closing took longer than close_timeout";
      case TlsErrc::not_tls: return "the peer does not speak TLS";
      case TlsErrc::nothing_in_common: return "no TLS version, cipher or application protocol suits both ends";
      case TlsErrc::refused_by_peer: return "the peer refused the TLS connection";
      case TlsErrc::certificate_missing: return "the client showed no certificate";
      case TlsErrc::certificate_untrusted: return "the peer's certificate is not trusted";
      case TlsErrc::certificate_expired: return "the peer's certificate is out of date";
      case TlsErrc::wrong_name: return "the server's certificate is for another name";
      case TlsErrc::protocol_error: return "the TLS protocol failed";
    }
    // clang-format on
    return "unknown TLS error";
  }

  /// Peers that vanish compare equal to the system's errors for that, and so are not logged as warnings.
  [[nodiscard]] std::error_condition default_error_condition(int code) const noexcept override {
    const auto error = static_cast<TlsErrc>(code);
    if (error == TlsErrc::truncated || error == TlsErrc::handshake_cut_short) return std::errc::connection_aborted;
    if (error == TlsErrc::handshake_timed_out || error == TlsErrc::close_timed_out) return std::errc::timed_out;
    return {code, *this};
  }
};

Error detailed(std::error_code code, std::string_view cause, std::string_view remedy = {}) {
  return Error(fmt::format("{} ({}){}{}", code.message(), cause, remedy.empty() ? "" : "; ", remedy), code);
}

Error explain_verdict(const SSL& ssl, std::string_view server_name) {
  const long verdict = SSL_get_verify_result(&ssl);
  const char* const cause = X509_verify_cert_error_string(verdict);
  switch (verdict) {
    case X509_V_ERR_CERT_HAS_EXPIRED:
    case X509_V_ERR_CERT_NOT_YET_VALID:
      return detailed(TlsErrc::certificate_expired, cause,
                      "renew it and its issuers', or correct this machine's clock");
    case X509_V_ERR_HOSTNAME_MISMATCH:
    case X509_V_ERR_IP_ADDRESS_MISMATCH:
      return detailed(TlsErrc::wrong_name, cause,
                      fmt::format("add {} to its subjectAltName, or expect a name that is there", server_name));
    default:
      return detailed(TlsErrc::certificate_untrusted, cause,
                      fmt::format("the peer must send its intermediates, and its issuer must be in {}",
                                  SSL_is_server(&ssl) != 0 ? "client_ca" : "TlsClientOptions::ca"));
  }
}

}  // namespace

std::string take_reason() {
  const char* const reason = ERR_reason_error_string(ERR_peek_error());
  ERR_clear_error();
  return reason != nullptr ? reason : "OpenSSL gave no reason";
}

void require(bool succeeded, std::string_view doing) {
  if (!succeeded) throw Error(fmt::format("cannot {}: {}", doing, take_reason()));
}

Error plain_error(std::error_code code) { return Error(code.message(), code); }

Error explain_failure(const SSL& ssl, std::string_view server_name) {
  const unsigned long last = ERR_peek_last_error();
  const int reason = ERR_GET_LIB(last) == ERR_LIB_SSL ? ERR_GET_REASON(last) : 0;
  const std::string cause = take_reason();
  switch (reason) {
    case SSL_R_CERTIFICATE_VERIFY_FAILED:
      return explain_verdict(ssl, server_name);
    case SSL_R_PEER_DID_NOT_RETURN_A_CERTIFICATE:
      return detailed(TlsErrc::certificate_missing, cause, "give it one that client_ca issued");
    case SSL_R_HTTP_REQUEST:
    case SSL_R_HTTPS_PROXY_REQUEST:
    case SSL_R_UNKNOWN_PROTOCOL:
    case SSL_R_WRONG_VERSION_NUMBER:
      if (SSL_is_init_finished(&ssl) != 0 || SSL_get_current_cipher(&ssl) != nullptr) break;
      return detailed(TlsErrc::not_tls, cause, "check the port, and that both ends use TLS");
    case SSL_R_NO_APPLICATION_PROTOCOL:
    case SSL_R_NO_SHARED_CIPHER:
    case SSL_R_NO_SHARED_SIGNATURE_ALGORITHMS:
    case SSL_R_NO_SUITABLE_KEY_SHARE:
    case SSL_R_UNSUPPORTED_PROTOCOL:
    case SSL_R_VERSION_TOO_LOW:
    case SSL_AD_REASON_OFFSET + SSL_AD_NO_APPLICATION_PROTOCOL:
    case SSL_AD_REASON_OFFSET + SSL_AD_PROTOCOL_VERSION:
      return detailed(TlsErrc::nothing_in_common, cause, "compare the two ends' settings");
    default:
      // The alerts that a peer can send have this range of reasons to themselves.
      if (reason > SSL_AD_REASON_OFFSET && reason <= SSL_AD_REASON_OFFSET + 255) {
        return detailed(TlsErrc::refused_by_peer, cause);
      }
  }
  return detailed(TlsErrc::protocol_error, cause);
}

}  // namespace tls

std::error_code make_error_code(TlsErrc error) noexcept {
  static const tls::Category category;
  return {static_cast<int>(error), category};
}

}  // namespace loopyard
