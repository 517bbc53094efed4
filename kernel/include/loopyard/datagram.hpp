#pragma once

#include <loopyard/address.hpp>
#include <loopyard/bytes.hpp>

namespace loopyard {

/// One UDP message, coming or going. Its bytes are borrowed, as a `ByteView`'s are.
struct Datagram {
  ByteView data{};
  Address peer{};   ///< Its sender or its recipient. Leave it empty to send on a connected socket.
  Address local{};  ///< The address that the peer used. A message is sent from it, unless it is empty.
  bool truncated = false;

  /// An answer to this message, sent from the address that was asked.
  [[nodiscard]] Datagram reply(ByteView answer) const noexcept { return {answer, peer, local}; }

  struct Owned;
  [[nodiscard]] Owned to_owned() const;
};

struct Datagram::Owned {
  Bytes data;
  Address peer;
  Address local;
  bool truncated = false;

  operator Datagram() const noexcept { return {data, peer, local, truncated}; }
};

inline Datagram::Owned Datagram::to_owned() const { return {data.to_owned(), peer, local, truncated}; }

}  // namespace loopyard
