#pragma once

#include <deque>
#include <string>

#include "services.hpp"

namespace soak {

struct Reply {
  std::string usual;

  /// What a server that is about to close may send in its place. Nothing follows it.
  std::string parting{};

  /// An orderly end of input may come in the middle of it.
  bool may_be_cut = false;
};

/// Every byte that a peer sends, and every byte that it must get.
struct Conversation {
  std::string protocol;
  std::string proxy_header{};  ///< Goes before TLS.
  std::string request{};
  std::deque<Reply> replies{};

  /// It has a close of its own, after which the server reads no more.
  bool ends_itself = false;
};

/// A message has fewer than 2 to the power of `size_bits` bytes.
[[nodiscard]] Conversation make_conversation(const Door& door, std::size_t size_bits, Dice& dice);

}  // namespace soak
