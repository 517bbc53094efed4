#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <string>

#include <loopyard/detail/buffer.hpp>
#include <loopyard/tls.hpp>

#include "credentials.hpp"

namespace loopyard::tls {

/// The most plaintext that a record holds.
inline constexpr std::size_t record_bytes = SSL3_RT_MAX_PLAIN_LENGTH;

/// One end of the protocol, with no I/O. OpenSSL takes its input straight from the caller's bytes, never more than the
/// record at hand, and adds whatever it has to send to `output`. [one thread at a time]
class Connection {
 public:
  enum class Step : std::uint8_t { done, needs_input, peer_closed, failed };

  /// Room for a whole record, so that no decrypted byte ever stays in OpenSSL.
  struct Plaintext {
    std::array<std::byte, record_bytes> bytes;
    std::size_t size;
  };

  /// A server's end, and a client's.
  explicit Connection(std::shared_ptr<const Credentials> credentials);
  Connection(std::shared_ptr<const Credentials> credentials, std::string_view server_name);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  // Each takes what it uses off the front of `input`. After `needs_input`, that is all of it.
  [[nodiscard]] Step shake_hands(ByteView& input) noexcept;
  [[nodiscard]] Step decrypt(ByteView& input, Plaintext& plaintext) noexcept;

  [[nodiscard]] bool encrypt(ByteView data) noexcept;
  [[nodiscard]] bool notify_close() noexcept;
  [[nodiscard]] detail::Buffer& output() noexcept { return output_; }

  /// The input that OpenSSL keeps until a record, or the handshake, is whole.
  [[nodiscard]] std::size_t gathered_bytes() const noexcept { return gathered_bytes_; }

  /// Straight after a step that failed.
  [[nodiscard]] Error failure() const { return explain_failure(*ssl_, server_name_); }
  [[nodiscard]] TlsSession session() const;

 private:
  [[nodiscard]] static const BIO_METHOD* bio_method();

  template <class Call>
  [[nodiscard]] Step run(ByteView& input, Call call) noexcept;
  void release_buffers() noexcept;

  std::shared_ptr<const Credentials> credentials_;
  std::string server_name_;
  ByteView input_;
  std::size_t gathered_bytes_ = 0;
  detail::Buffer output_;
  Owned<SSL> ssl_;
};

}  // namespace loopyard::tls
