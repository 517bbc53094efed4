#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>

#include <loopyard/byte_decoder.hpp>

namespace loopyard {

/// Where a frame says how long it is. A frame's size is `offset + size + the field's value + adjustment`.
/// The defaults read what a default `LengthFieldPrepender` writes, and give the body alone.
struct LengthField {
  std::size_t offset = 0;
  std::size_t size = 4;  ///< 1, 2, 3 or 4 bytes, unsigned; or 8, signed.
  std::int64_t adjustment = 0;

  /// Bytes dropped from the front of each frame. Unset, all up to the end of the field.
  std::optional<std::size_t> strip{};

  /// The largest frame, header included. The default admits a body of 16 MiB.
  std::size_t max_frame_bytes = (16 << 20) + 8;

  /// Reports a frame that is too long as soon as its length is read, rather than once it has been skipped.
  bool fail_fast = true;
  std::endian byte_order = std::endian::big;
};

/// Cuts a stream into frames by their length field. A frame that is too long is skipped, never stored, and reported
/// once to `on_error` as `TooLongFrame`; an impossible length is reported as `CorruptedFrame`. Decoding then goes on.
class LengthFieldDecoder final : public ByteDecoder<ByteView> {
 public:
  /// Throws `std::invalid_argument` for a layout that no frame can have.
  explicit LengthFieldDecoder(const LengthField& field = {});

 private:
  std::size_t decode(Context& context, ByteView input) override;

  template <std::size_t FieldSize>
  std::size_t decode_frames(Context& context, ByteView input);
  std::size_t refuse(Context& context, std::uint64_t value);
  std::size_t skip(Context& context, std::size_t available);
  void report_too_long(Context& context);

  std::size_t header_bytes_;
  std::size_t strip_;
  std::size_t max_frame_bytes_;
  std::int64_t adjustment_;
  std::uint64_t to_skip_ = 0;
  std::uint64_t unreported_size_ = 0;  // of the frame being skipped
  std::uint8_t field_size_;
  bool fail_fast_;
  bool big_endian_;
};

struct LengthPrefix {
  std::size_t size = 4;  ///< 1, 2, 3, 4 or 8 bytes.
  std::int64_t adjustment = 0;
  bool counts_itself = false;
  std::endian byte_order = std::endian::big;
};

/// Puts each write's length before it. A length that does not fit throws `std::length_error`, and nothing is written.
class LengthFieldPrepender final : public Encoder<ByteView> {
 public:
  /// Throws `std::invalid_argument` for a size that is not listed.
  explicit LengthFieldPrepender(const LengthPrefix& prefix = {});

  void on_write(Context& context, ByteView body) override;

 private:
  void call_on_write(detail::Parcel body) override;

  std::int64_t adjustment_;
  std::uint64_t max_length_;
  std::uint8_t size_;
  bool big_endian_;
};

}  // namespace loopyard
