#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include <loopyard/byte_decoder.hpp>

namespace loopyard {

/// What a load balancer said about a connection.
struct ProxyHeader {
  /// One of version 2's extensions, such as 0x01 (ALPN), 0x02 (the host name) or 0x05 (a connection's id).
  struct Field {
    std::uint8_t type = 0;
    Bytes value;
  };

  int version = 0;

  /// False for a health check or an unknown kind of connection. The addresses are then the socket's own.
  bool is_relayed = false;
  Address source;
  Address destination;
  std::vector<Field> fields;

  /// Nothing until a `ProxyProtocolDecoder` has read the channel's header. [any thread]
  [[nodiscard]] static std::optional<ProxyHeader> of(const Channel& channel);
};

/// The source in the channel's PROXY header if it had one, else its remote address. [any thread]
[[nodiscard]] Address client_address(const Channel& channel);

struct ProxyProtocolLimits {
  /// For version 2, with its extensions. Version 1 has its own limit of 107.
  std::size_t max_header_bytes = 4096;

  /// For the whole header. Zero: no limit.
  Duration timeout = std::chrono::seconds(10);
};

/// Reads the header of the PROXY protocol, version 1 or 2, then removes itself. It goes first, before TLS. Whoever can
/// connect can claim any address, so use it only where nothing but the load balancer can.
///
/// The handlers that follow see the channel become active once the header is known, and then get it as a user event.
/// A header that is missing, wrong, too long or late closes the channel, and they get only the error.
class ProxyProtocolDecoder final : public ByteDecoder<ByteView> {
 public:
  explicit ProxyProtocolDecoder(const ProxyProtocolLimits& limits = {}) : limits_(limits) {}

  void on_added(Context& context) override;
  void on_active(Context& context) override;
  void on_input_shutdown(Context& context) override;
  void on_inactive(Context& context) override;
  void on_removed(Context& context) override;

 private:
  std::size_t decode(Context& context, ByteView input) override;
  void stop_timer();

  ProxyProtocolLimits limits_;
  Future<void> timer_;
  bool holds_active_ = false;
  bool has_header_ = false;
};

}  // namespace loopyard
