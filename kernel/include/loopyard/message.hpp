#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>
#include <utility>

#include <loopyard/bytes.hpp>
#include <loopyard/chooser.hpp>
#include <loopyard/detail/recycled.hpp>

namespace loopyard {

/// Stands for the messages of a direction in which a handler takes or gives none.
struct Nothing {};

namespace detail {

/// A type's identity without RTTI, equal in every library of a process.
struct MessageType {
  std::uint64_t id = 0;
  std::string_view name;

  friend constexpr bool operator==(const MessageType& left, const MessageType& right) noexcept {
    return left.id == right.id;
  }
};

template <class T>
consteval MessageType describe_message() {
  const std::string_view signature = __PRETTY_FUNCTION__;
  const std::size_t start = signature.find("T = ") + 4;
  const std::string_view name = signature.substr(start, signature.size() - 1 - start);
  return {*Key(name) + sizeof(T), name};
}

template <class T>
inline constexpr MessageType message_type = describe_message<T>();

/// A message of a type that both sides know, in two registers: a `ByteView` itself, or the address of anything else.
struct Parcel {
  template <class Message>
    requires(!std::is_same_v<std::remove_const_t<Message>, Parcel> && !std::is_same_v<Message, ByteView>)
  explicit Parcel(Message& message) noexcept : address(&message) {}
  explicit Parcel(ByteView bytes) noexcept : address(bytes.data()), size(bytes.size()) {}

  /// To be moved from.
  template <class Message>
  [[nodiscard]] decltype(auto) open() const noexcept {
    if constexpr (std::is_same_v<Message, ByteView>) {
      return ByteView(address, size);
    } else {
      return std::move(*static_cast<Message*>(const_cast<void*>(address)));
    }
  }

  const void* address;
  std::size_t size = 0;
};

/// What a message becomes when it must outlive the call, as when it is written from another thread.
/// A type that borrows has a `to_owned()` whose result converts back to it.
template <class Message>
auto own(Message&& message) {
  if constexpr (std::is_same_v<std::remove_cvref_t<Message>, ByteView>) {
    return Bytes(message, RecyclingAllocator<std::byte>());
  } else if constexpr (requires { message.to_owned(); }) {
    return message.to_owned();
  } else {
    return std::forward<Message>(message);
  }
}

/// What a message counts for against the water marks until it has been encoded. A type can say, with `weight()`.
template <class Message>
std::size_t weight_of(const Message& message) noexcept {
  if constexpr (ByteRange<Message>) {
    return message.size();
  } else if constexpr (requires { std::size_t{message.weight()}; }) {
    return message.weight();
  } else if constexpr (requires { ByteView(message.data); }) {
    return sizeof(Message) + ByteView(message.data).size();
  } else {
    return sizeof(Message);
  }
}

}  // namespace detail
}  // namespace loopyard
