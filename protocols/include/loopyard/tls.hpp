#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <loopyard/detail/held_bytes.hpp>
#include <loopyard/handler.hpp>
#include <loopyard/tls_context.hpp>

// Link with loopyard::tls.

namespace loopyard {

namespace tls {
class Connection;
}

/// What a handshake agreed. The handlers behind a `TlsHandler` get it as a user event, before any input.
struct TlsSession {
  TlsVersion version = TlsVersion::v1_3;
  std::string cipher{};
  std::string protocol{};     ///< By ALPN. Empty unless both ends named some.
  std::string server_name{};  ///< By SNI.
  bool resumed = false;

  // Empty if the peer showed no certificate.
  std::string peer_subject{};  ///< As in `CN=billing,O=Example`.
  Bytes peer_certificate{};    ///< In DER.
};

/// The outcome of a channel's handshake, which lasts after it closes. Throws `Error` if no `TlsHandler` was ever added.
/// [any thread]
[[nodiscard]] Future<TlsSession> tls_handshake(const Channel& channel);

/// Encrypts a stream. Those behind it see what they would see of a plain one, and may write and close at once.
/// Any failure closes the channel. So does removing this, since what followed would go out in the clear.
class TlsHandler final : public Codec<ByteView, ByteView> {
 public:
  explicit TlsHandler(const TlsServerContext& context);

  /// `server_name` is the host name or IP address that the server's certificate must have. Throws `Error` for neither.
  TlsHandler(const TlsClientContext& context, std::string_view server_name);
  ~TlsHandler() override;

  void on_added(Context& context) override;
  void on_removed(Context& context) override;
  void on_active(Context& context) override;
  void on_inactive(Context& context) override;

  void on_read(Context& context, ByteView records) override;
  void on_read_complete(Context& context) override;
  void on_read_resumed(Context& context) override;
  void on_input_shutdown(Context& context) override;

  void on_write(Context& context, ByteView data) override;
  void on_confirm(Context& context, const Promise<void>& written) override;
  void on_flush(Context& context) override;
  void on_shutdown_output(Context& context) override;
  void on_close(Context& context) override;

 private:
  enum class Stage : std::uint8_t { waiting, handshaking, established, over };
  enum class Output : std::uint8_t { open, shutting_down, closing };
  enum class Notice : std::uint8_t { unsent, awaiting_room, sent };
  enum class Burst : std::uint8_t { none, starved, fed };

  // handler.cpp
  void start(Context& context);
  void shake_hands(Context& context, ByteView& records);
  void establish(Context& context);
  void cut_off(Context& context, std::error_code reason);
  void fail(Context& context, const Failure& failure);
  void give_up(Context& context, const Failure& failure);

  // handler_input.cpp
  [[nodiscard]] ByteView decrypt(Context& context, ByteView records);
  void decrypt_held(Context& context);
  void count_input(Context& context) const;
  void deliver_input_end(Context& context);

  // handler_output.cpp
  void send_soon(Context& context);
  void hold(Context& context, ByteView data);
  [[nodiscard]] bool seal(Context& context, ByteView data);
  void write_large(Context& context, ByteView data);
  void send_gathered(Context& context);
  void send_records(Context& context);
  void end_output(Context& context);
  void notify_close(Context& context);

  std::optional<TlsServerContext> server_;  // until the client's first byte
  std::unique_ptr<tls::Connection> connection_;
  std::optional<Promise<TlsSession>> handshake_;
  Future<void> handshake_timer_;
  TlsLimits limits_;

  detail::HeldBytes held_input_;  // records that a pause kept from being decrypted
  detail::Buffer gathered_;       // writes that are not encrypted yet
  std::vector<Promise<void>> unconfirmed_;

  Stage stage_ = Stage::waiting;
  Output output_ = Output::open;
  Notice close_notice_ = Notice::unsent;
  Burst burst_ = Burst::none;
  bool is_decrypting_ = false;  // which ends with `send_gathered`
  bool flush_is_due_ = false;
  bool peer_notified_ = false;  // that it has closed
  bool saw_fin_ = false;
  bool end_delivered_ = false;
};

}  // namespace loopyard
