#pragma once

#include <memory>
#include <stdexcept>
#include <string>

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <loopyard/tls_context.hpp>

#include "sandbox.hpp"

namespace tls_test {

struct Certificate;

struct Request {
  const Certificate* issuer = nullptr;  ///< Null signs itself.
  std::string names{};                  ///< As in `DNS:a,IP:::1`. With none, it is an authority.
  long first_day = -1;
  long last_day = 1;
  unsigned rsa_bits = 0;  ///< Zero is P-256.
  std::string password{};
};

/// Made on the spot, as `NAME.pem` and `NAME.key`. The first file goes on with its issuers, short of the root.
struct Certificate {
  Certificate(const sandbox::Folder& folder, const std::string& name, const Request& request = {})
      : key(request.rsa_bits != 0 ? EVP_PKEY_Q_keygen(nullptr, nullptr, "RSA", std::size_t{request.rsa_bits})
                                  : EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"),
            EVP_PKEY_free),
        x509(X509_new(), X509_free) {
    const Certificate& issuer = request.issuer != nullptr ? *request.issuer : *this;
    X509_set_version(x509.get(), X509_VERSION_3);
    ASN1_INTEGER_set(X509_get_serialNumber(x509.get()), 1);
    X509_gmtime_adj(X509_getm_notBefore(x509.get()), request.first_day * 86'400);
    X509_gmtime_adj(X509_getm_notAfter(x509.get()), request.last_day * 86'400);
    X509_NAME_add_entry_by_txt(X509_get_subject_name(x509.get()), "CN", MBSTRING_ASC,
                               reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1, 0);
    X509_set_issuer_name(x509.get(), X509_get_subject_name(issuer.x509.get()));
    X509_set_pubkey(x509.get(), key.get());
    X509_EXTENSION* const extension =
        request.names.empty() ? X509V3_EXT_conf_nid(nullptr, nullptr, NID_basic_constraints, "critical,CA:TRUE")
                              : X509V3_EXT_conf_nid(nullptr, nullptr, NID_subject_alt_name, request.names.c_str());
    X509_add_ext(x509.get(), extension, -1);
    X509_EXTENSION_free(extension);
    if (X509_sign(x509.get(), issuer.key.get(), EVP_sha256()) == 0) throw std::runtime_error("cannot sign " + name);

    const std::string own = pem([&](BIO* out) { PEM_write_bio_X509(out, x509.get()); });
    if (request.issuer != nullptr) chain = own + issuer.chain;
    std::string password = request.password;
    files.certificate = folder.write(name + ".pem", chain.empty() ? own : chain);
    files.key = folder.write(name + ".key", pem([&](BIO* out) {
                               PEM_write_bio_PrivateKey(out, key.get(), password.empty() ? nullptr : EVP_aes_128_cbc(),
                                                        nullptr, 0, nullptr, password.data());
                             }));
  }

  template <class Write>
  static std::string pem(Write write) {
    const std::unique_ptr<BIO, int (*)(BIO*)> out(BIO_new(BIO_s_mem()), BIO_free);
    write(out.get());
    std::string text(BIO_ctrl_pending(out.get()), '\0');
    BIO_read(out.get(), text.data(), static_cast<int>(text.size()));
    return text;
  }

  std::shared_ptr<EVP_PKEY> key;
  std::shared_ptr<X509> x509;
  std::string chain;
  loopyard::TlsIdentity files;
};

/// A root, an intermediate, and a server's certificate from that.
struct Certificates {
  [[nodiscard]] Certificate issue(const std::string& name, const std::string& names) const {
    return {folder, name, {.issuer = &intermediate, .names = names}};
  }

  sandbox::Folder folder;
  Certificate root{folder, "root"};
  Certificate intermediate{folder, "intermediate", {.issuer = &root}};
  Certificate leaf = issue("server", "DNS:localhost,IP:127.0.0.1,IP:::1");
};

}  // namespace tls_test
