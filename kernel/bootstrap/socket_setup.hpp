#pragma once

#include <optional>

#include <loopyard/bootstrap.hpp>

namespace loopyard::detail {

/// Opens a socket with the defaults for its role and then `options`, and binds it to `local` if there is one.
/// Throws `Error` with the cause and the remedy, leaving nothing open.
[[nodiscard]] Descriptor open_socket(Transport& transport, Family family, SocketRole role, const SocketOptions& options,
                                     const std::optional<Address>& local);

/// Throws `Error` for `error`, unless that is zero.
void require_success(Errno error, const std::string& attempt);

}  // namespace loopyard::detail
