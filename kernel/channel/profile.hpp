#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <utility>

#include <loopyard/bootstrap.hpp>

#include "channel/admission.hpp"

namespace loopyard::detail {

/// What a channel never changes once it is active. The channels that a server accepts at one address share one.
struct Profile final : RefCounted {
  Profile(const ChannelOptions& given, bool pauses, Attributes inherited = {})
      : options(given), pauses_when_backed_up(pauses), attributes(std::move(inherited)) {}

  const ChannelOptions options;
  const bool pauses_when_backed_up;
  const Attributes attributes;
  std::shared_ptr<Admission> admission;  // a channel has a seat there until it closes
  Address local;
  Address remote;  // unless the channel has it packed
};

/// The usual peer's address in a fifth of the room, since every idle connection keeps one.
class PackedAddress {
 public:
  [[nodiscard]] static bool can_hold(const Address& address) noexcept {
    return address.scope == 0 && address.path_size == 0;
  }

  PackedAddress() noexcept = default;
  explicit PackedAddress(const Address& address) noexcept : port_(address.port), family_(address.family) {
    std::copy_n(address.bytes.begin(), host_.size(), host_.begin());
  }

  explicit operator bool() const noexcept { return family_ != Family::none; }

  [[nodiscard]] Address unpack() const noexcept {
    Address address{.family = family_, .port = port_};
    std::copy(host_.begin(), host_.end(), address.bytes.begin());
    return address;
  }

 private:
  std::array<std::uint8_t, 16> host_{};
  std::uint16_t port_ = 0;
  Family family_ = Family::none;
};

}  // namespace loopyard::detail
