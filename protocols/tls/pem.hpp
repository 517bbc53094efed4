#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "openssl.hpp"

// Reading a file throws `Error`, naming it and the remedy.

namespace loopyard::tls {

/// A certificate that is in date, and its key.
struct Identity {
  explicit Identity(const TlsIdentity& files);

  /// The host names that it covers, in lower case.
  [[nodiscard]] std::vector<std::string> names() const;

  Owned<STACK_OF(X509)> intermediates;
  Owned<X509> certificate;
  Owned<EVP_PKEY> key;
};

/// One or more.
[[nodiscard]] Owned<STACK_OF(X509)> read_certificates(const std::filesystem::path& file);

/// Of ASCII letters alone, whatever the locale.
[[nodiscard]] std::string lower_case(std::string_view name);

}  // namespace loopyard::tls
