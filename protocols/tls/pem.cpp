#include "pem.hpp"

#include <cerrno>

#include <fmt/format.h>
#include <openssl/pem.h>

namespace loopyard::tls {
namespace {

namespace fs = std::filesystem;

Owned<BIO> open_pem(const fs::path& file, std::string_view what) {
  if (file.empty()) throw Error(fmt::format("no {} file is named; give its path", what));
  std::error_code error;
  // Opening a pipe could block for ever.
  if (const fs::file_status status = fs::status(file, error); !error && !fs::is_regular_file(status)) {
    throw Error(fmt::format("the {} {} is not a file; name a PEM file", what, file.string()));
  }
  Owned<BIO> source(error ? nullptr : BIO_new_file(file.c_str(), "r"));
  if (source) return source;
  if (!error) error.assign(errno, std::generic_category());
  ERR_clear_error();
  const char* const remedy = error == std::errc::permission_denied ? "let this user read it" : "check the path";
  throw Error(fmt::format("cannot read the {} {}: {}; {}", what, file.string(), error.message(), remedy), error);
}

/// Stands in for OpenSSL's own callback, which would ask at the terminal.
struct Password {
  static int give(char* buffer, int room, int /*encrypting*/, void* self) noexcept {
    auto& password = *static_cast<Password*>(self);
    password.was_needed = true;
    if (password.text.empty() || password.text.size() > static_cast<std::size_t>(room)) return -1;
    return static_cast<int>(password.text.copy(buffer, password.text.size()));
  }

  std::string_view text{};
  bool was_needed = false;
};

Owned<EVP_PKEY> read_key(const TlsIdentity& files) {
  Password password{files.key_password};
  Owned<EVP_PKEY> key(PEM_read_bio_PrivateKey(open_pem(files.key, "key").get(), nullptr, Password::give, &password));
  ERR_clear_error();
  if (key) return key;
  const std::string file = files.key.string();
  if (!password.was_needed) throw Error(fmt::format("{} has no private key in PEM form; name the file that has", file));
  if (!password.text.empty()) throw Error(fmt::format("the password does not open the key {}; check it", file));
  throw Error(
      fmt::format("the key {0} is encrypted, and there is no password for it; make a plain copy with: "
                  "openssl pkey -in {0} -out plain-key.pem",
                  file));
}

void require_in_date(const X509& certificate, const fs::path& file) {
  const auto refuse = [&](std::string_view problem, const ASN1_TIME* limit, std::string_view remedy) {
    const std::string when = printed([&](BIO* text) { ASN1_TIME_print_ex(text, limit, ASN1_DTFLGS_ISO8601); });
    throw Error(fmt::format("the certificate {} {} {}; {}", file.string(), problem, when, remedy),
                TlsErrc::certificate_expired);
  };
  const ASN1_TIME* const start = X509_get0_notBefore(&certificate);
  const ASN1_TIME* const end = X509_get0_notAfter(&certificate);
  if (X509_cmp_current_time(end) <= 0) refuse("expired at", end, "renew it");
  if (X509_cmp_current_time(start) >= 0) refuse("is not valid until", start, "wait, or correct this machine's clock");
}

}  // namespace

Owned<STACK_OF(X509)> read_certificates(const fs::path& file) {
  const Owned<BIO> source = open_pem(file, "certificate");
  Owned<STACK_OF(X509)> all(sk_X509_new_null());
  Password none;
  ERR_clear_error();
  while (X509* const next = PEM_read_bio_X509_AUX(source.get(), nullptr, Password::give, &none)) {
    if (sk_X509_push(all.get(), next) > 0) continue;
    X509_free(next);
    throw std::bad_alloc();
  }
  const bool is_at_end = ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
  const std::string reason = take_reason();
  if (!is_at_end) throw Error(fmt::format("a certificate in {} is damaged ({}); copy it again", file.string(), reason));
  if (sk_X509_num(all.get()) > 0) return all;
  throw Error(
      fmt::format("{0} has no certificate in PEM form; if it is in DER, convert it with: "
                  "openssl x509 -inform der -in {0} -out certificate.pem",
                  file.string()));
}

Identity::Identity(const TlsIdentity& files)
    : intermediates(read_certificates(files.certificate)),
      certificate(sk_X509_shift(intermediates.get())),
      key(read_key(files)) {
  if (X509_check_private_key(certificate.get(), key.get()) != 1) {
    ERR_clear_error();
    throw Error(
        fmt::format("the key {} does not match the first certificate in {}; use the key that it was made "
                    "for, and put any intermediates after it",
                    files.key.string(), files.certificate.string()));
  }
  require_in_date(*certificate, files.certificate);
}

std::vector<std::string> Identity::names() const {
  const Owned<GENERAL_NAMES> entries(
      static_cast<GENERAL_NAMES*>(X509_get_ext_d2i(certificate.get(), NID_subject_alt_name, nullptr, nullptr)));
  std::vector<std::string> found;
  for (int i = 0; i < sk_GENERAL_NAME_num(entries.get()); ++i) {
    const GENERAL_NAME& entry = *sk_GENERAL_NAME_value(entries.get(), i);
    if (entry.type != GEN_DNS) continue;
    found.push_back(lower_case({reinterpret_cast<const char*>(ASN1_STRING_get0_data(entry.d.dNSName)),
                                static_cast<std::size_t>(ASN1_STRING_length(entry.d.dNSName))}));
  }
  return found;
}

std::string lower_case(std::string_view name) {
  std::string lower(name);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lower;
}

}  // namespace loopyard::tls
