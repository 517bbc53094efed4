#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include <loopyard/address.hpp>
#include <loopyard/log.hpp>
#include <loopyard/loops.hpp>

namespace loopyard {

/// A number or a text that names a shard, or nothing. Equal texts give equal keys in every process.
class Key {
 public:
  constexpr Key() noexcept = default;
  template <std::integral Integer>
  constexpr Key(Integer value) noexcept : value_(static_cast<std::uint64_t>(value)), present_(true) {}
  template <std::convertible_to<std::string_view> Text>
  constexpr Key(const Text& text) noexcept : value_(0xcbf29ce484222325), present_(true) {
    for (const char letter : std::string_view(text)) {  // FNV-1a, since std::hash differs between libraries
      value_ = (value_ ^ static_cast<std::uint8_t>(letter)) * 0x100000001b3;
    }
  }

  constexpr explicit operator bool() const noexcept { return present_; }
  [[nodiscard]] constexpr std::uint64_t operator*() const noexcept { return value_; }

 private:
  std::uint64_t value_ = 0;
  bool present_ = false;
};

/// What the caller knows of the work that needs a loop.
struct Hint {
  Key key{};
  const Address* peer = nullptr;  ///< The remote end of a connection. Lent for the call.
};

/// What a chooser's constructor may take. It throws to refuse.
struct ChooserSetup {
  std::size_t loop_count;
  Log& log;                  ///< Outlives the chooser.
  std::string_view options;  ///< A JSON object, lent for the call.
};

/// Picks the loop that gets the next channel or task. There is one instance a group.
class Chooser {
 public:
  virtual ~Chooser() = default;

  /// Returns an index into `loops`, which is never empty and is lent for this call only.
  /// [any thread] Acceptors call this concurrently, so never block.
  [[nodiscard]] virtual std::size_t choose(const Loops& loops, const Hint& hint) noexcept = 0;
};

}  // namespace loopyard
