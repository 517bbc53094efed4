#include "credentials.hpp"

#include <fmt/format.h>

namespace loopyard::tls {
namespace {

/// Forward secrecy and authenticated encryption, which every cipher of TLS 1.3 has too.
constexpr const char* tls_1_2_ciphers = "ECDHE+AESGCM:ECDHE+CHACHA20";

int native_version(TlsVersion version) { return version == TlsVersion::v1_2 ? TLS1_2_VERSION : TLS1_3_VERSION; }

std::string to_wire(const std::vector<std::string>& protocols) {
  std::string wire;
  for (const std::string& name : protocols) {
    if (name.empty() || name.size() > 255) {
      throw Error(fmt::format("an ALPN protocol has a name of 1 to 255 bytes, such as \"http/1.1\", not {:?}", name));
    }
    wire += static_cast<char>(name.size());
    wire += name;
  }
  return wire;
}

/// Takes the first name off a list in the wire's form.
std::string_view take_protocol(std::string_view& list) noexcept {
  const std::string_view name = list.substr(1, static_cast<unsigned char>(list.front()));
  list.remove_prefix(1 + name.size());
  return name;
}

const unsigned char* as_octets(std::string_view text) { return reinterpret_cast<const unsigned char*>(text.data()); }

}  // namespace

Credentials::Credentials(const SSL_METHOD* method, const TlsLimits& limits, const std::vector<std::string>& protocols)
    : limits_(limits), protocols_(to_wire(protocols)), context_(SSL_CTX_new(method)) {
  require(context_ != nullptr, "start OpenSSL");
  if (limits.min_version > limits.max_version) throw Error("min_version is above max_version; lower it");
  if (limits.handshake_timeout < Duration::zero() || limits.close_timeout < Duration::zero()) {
    throw Error("handshake_timeout and close_timeout cannot be negative; zero is no limit");
  }
  require(SSL_CTX_set_min_proto_version(native(), native_version(limits.min_version)) == 1 &&
              SSL_CTX_set_max_proto_version(native(), native_version(limits.max_version)) == 1 &&
              SSL_CTX_set_cipher_list(native(), tls_1_2_ciphers) == 1,
          "choose TLS versions and ciphers");
  SSL_CTX_set_options(native(), SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_COMPRESSION);
  SSL_CTX_set_mode(native(), SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
  // Clients resume with tickets, which cost a server no memory and its loops no lock.
  SSL_CTX_set_session_cache_mode(native(), SSL_SESS_CACHE_OFF);
}

Credentials::Credentials(const TlsServerOptions& options)
    : Credentials(TLS_server_method(), options.limits, options.protocols) {
  options_ = options;
  if (options.identities.empty()) throw Error("a TLS server needs a certificate and its key; add them to identities");
  for (const TlsIdentity& files : options.identities) add_identity(files);

  if (!options.client_ca.empty()) {
    trust(options.client_ca, true);
    const int when_missing = options.client_certificate_optional ? 0 : SSL_VERIFY_FAIL_IF_NO_PEER_CERT;
    SSL_CTX_set_verify(native(), SSL_VERIFY_PEER | when_missing, nullptr);
  } else if (options.client_certificate_optional) {
    throw Error("client_certificate_optional means nothing without client_ca; name that file too");
  }

  // With no such label, a verified client could not resume. Tickets are tied to this reading by its own random keys.
  constexpr std::string_view label = "loopyard";
  SSL_CTX_set_session_id_context(native(), as_octets(label), label.size());
  SSL_CTX_set_num_tickets(native(), 1);

  int (*const on_server_name)(SSL*, int*, void*) = [](SSL* ssl, int* alert, void* self) {
    *alert = SSL_AD_INTERNAL_ERROR;
    try {
      if (static_cast<const Credentials*>(self)->choose_identity(*ssl)) return SSL_TLSEXT_ERR_OK;
    } catch (const std::bad_alloc&) {
      ERR_raise(ERR_LIB_SSL, ERR_R_MALLOC_FAILURE);
    }
    return SSL_TLSEXT_ERR_ALERT_FATAL;
  };
  SSL_CTX_callback_ctrl(native(), SSL_CTRL_SET_TLSEXT_SERVERNAME_CB, reinterpret_cast<void (*)()>(on_server_name));
  SSL_CTX_set_tlsext_servername_arg(native(), this);

  const auto on_protocols = [](SSL* /*ssl*/, const unsigned char** chosen, unsigned char* size,
                               const unsigned char* offered, unsigned offered_size, void* self) {
    const std::string_view name =
        static_cast<const Credentials*>(self)->choose_protocol({reinterpret_cast<const char*>(offered), offered_size});
    *chosen = as_octets(name);
    *size = static_cast<unsigned char>(name.size());
    return name.empty() ? SSL_TLSEXT_ERR_ALERT_FATAL : SSL_TLSEXT_ERR_OK;
  };
  if (!protocols_.empty()) SSL_CTX_set_alpn_select_cb(native(), on_protocols, this);
}

Credentials::Credentials(const TlsClientOptions& options)
    : Credentials(TLS_client_method(), options.limits, options.protocols) {
  options_ = options;
  if (options.identity) add_identity(*options.identity);
  if (!options.ca.empty()) {
    trust(options.ca, false);
  } else if (!options.insecure_accept_any_certificate) {
    require(SSL_CTX_set_default_verify_paths(native()) == 1, "load the system's certificates");
  }
  SSL_CTX_set_verify(native(), options.insecure_accept_any_certificate ? SSL_VERIFY_NONE : SSL_VERIFY_PEER, nullptr);
  if (protocols_.empty()) return;
  // Unlike its neighbours, this call returns zero for success.
  require(SSL_CTX_set_alpn_protos(native(), as_octets(protocols_), static_cast<unsigned>(protocols_.size())) == 0,
          "offer those ALPN protocols");
}

void Credentials::add_identity(const TlsIdentity& files) {
  const Identity& identity = identities_.emplace_back(files);
  // The first is every connection's default. The others are tried on a spare one, so that none fails only in use.
  const Owned<SSL> trial(SSL_new(native()));
  require(trial != nullptr, "make a TLS connection");
  X509* const certificate = identity.certificate.get();
  const int taken =
      identities_.size() == 1
          ? SSL_CTX_use_cert_and_key(native(), certificate, identity.key.get(), identity.intermediates.get(), 1)
          : SSL_use_cert_and_key(trial.get(), certificate, identity.key.get(), identity.intermediates.get(), 1);
  if (taken != 1) {
    throw Error(fmt::format("OpenSSL refuses the certificate {} ({}); make one with a key of P-256 or RSA-2048 or more",
                            files.certificate.string(), take_reason()));
  }
  for (const std::string& name : identity.names()) {
    std::vector<std::size_t>& indices = identities_by_name_[name];
    indices.insert(indices.begin(), identities_.size() - 1);
  }
}

void Credentials::trust(const std::filesystem::path& file, bool tell_clients) {
  const Owned<STACK_OF(X509)> anchors = read_certificates(file);
  for (int i = 0; i < sk_X509_num(anchors.get()); ++i) {
    X509* const anchor = sk_X509_value(anchors.get(), i);
    require(X509_STORE_add_cert(SSL_CTX_get_cert_store(native()), anchor) == 1 &&
                (!tell_clients || SSL_CTX_add_client_CA(native(), anchor) == 1),
            "trust " + file.string());
  }
  // Whatever is in the file is trusted, be it a root or not.
  X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(native()), X509_V_FLAG_PARTIAL_CHAIN);
}

bool Credentials::choose_identity(SSL& ssl) const {
  const char* const asked = SSL_get_servername(&ssl, TLSEXT_NAMETYPE_host_name);
  if (asked == nullptr || identities_.size() == 1) return true;
  std::string name = lower_case(asked);
  auto found = identities_by_name_.find(name);
  if (const std::size_t dot = name.find('.'); found == identities_by_name_.end() && dot != std::string::npos) {
    found = identities_by_name_.find(name.replace(0, dot, "*"));
  }
  if (found == identities_by_name_.end()) return true;

  // A connection holds one for each type of key, so that the client may have its pick. The last put in wins.
  SSL_certs_clear(&ssl);
  for (const std::size_t index : found->second) {
    const Identity& one = identities_[index];
    if (SSL_use_cert_and_key(&ssl, one.certificate.get(), one.key.get(), one.intermediates.get(), 1) != 1) return false;
  }
  return true;
}

std::string_view Credentials::choose_protocol(std::string_view offered) const noexcept {
  for (std::string_view ours = protocols_; !ours.empty();) {
    const std::string_view name = take_protocol(ours);
    for (std::string_view theirs = offered; !theirs.empty();) {
      if (take_protocol(theirs) == name) return name;
    }
  }
  return {};
}

}  // namespace loopyard::tls
