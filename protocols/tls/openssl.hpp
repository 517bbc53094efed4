#pragma once

#include <memory>
#include <string>
#include <string_view>

#include <openssl/bio.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <loopyard/tls_context.hpp>

namespace loopyard::tls {

struct Free {
  void operator()(BIO* bio) const noexcept { BIO_free(bio); }
  void operator()(EVP_PKEY* key) const noexcept { EVP_PKEY_free(key); }
  void operator()(GENERAL_NAMES* names) const noexcept { GENERAL_NAMES_free(names); }
  void operator()(SSL* ssl) const noexcept { SSL_free(ssl); }
  void operator()(SSL_CTX* context) const noexcept { SSL_CTX_free(context); }
  void operator()(STACK_OF(X509) * chain) const noexcept { sk_X509_pop_free(chain, X509_free); }
  void operator()(X509* certificate) const noexcept { X509_free(certificate); }
};

template <class T>
using Owned = std::unique_ptr<T, Free>;

/// The text that `print` writes to the BIO that it is given.
template <class Print>
std::string printed(Print print) {
  const Owned<BIO> text(BIO_new(BIO_s_mem()));
  if (!text) throw std::bad_alloc();
  print(text.get());
  char* start = nullptr;
  const long size = BIO_get_mem_data(text.get(), &start);
  return size > 0 ? std::string(start, static_cast<std::size_t>(size)) : std::string();
}

/// OpenSSL's words for the oldest error on this thread. It forgets them all.
[[nodiscard]] std::string take_reason();

/// Throws `Error`, with that reason, if a call that needs no more explanation has failed.
void require(bool succeeded, std::string_view doing);

/// Says why a call on `ssl` failed, and forgets this thread's errors. A client gives the name that it expected.
[[nodiscard]] Error explain_failure(const SSL& ssl, std::string_view server_name);

/// An error that needs no details.
[[nodiscard]] Error plain_error(std::error_code code);

}  // namespace loopyard::tls
