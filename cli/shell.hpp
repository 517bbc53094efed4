#pragma once

#include <string>
#include <string_view>

#include <loopyard/address.hpp>

// The lines that the command offers for pasting into a shell.

namespace loopyard::cli {

/// `text` in quotes, as one word.
[[nodiscard]] std::string shell_word(std::string_view text);

/// Each talks to the server that is bound to `address`.
[[nodiscard]] std::string netcat(const Address& address);
[[nodiscard]] std::string curl(const Address& address, std::string_view path);
[[nodiscard]] std::string openssl_client(const Address& address, std::string_view certificate);

}  // namespace loopyard::cli
