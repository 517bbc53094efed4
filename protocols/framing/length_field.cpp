#include <algorithm>
#include <cstring>
#include <limits>
#include <stdexcept>

#include <fmt/format.h>

#include <loopyard/length_field.hpp>

namespace loopyard {
namespace {

std::uint8_t checked_field_size(std::size_t size) {
  if (size != 8 && (size < 1 || size > 4)) {
    throw std::invalid_argument(fmt::format("a length field's size is {}, but must be 1, 2, 3, 4 or 8", size));
  }
  return static_cast<std::uint8_t>(size);
}

/// Calls `action` with `size` as a constant, which makes a field one load or store.
template <class Action>
decltype(auto) with_field_size(std::size_t size, Action action) {
  if (detail::usually(size == 4)) return action(std::integral_constant<std::size_t, 4>());
  if (size == 2) return action(std::integral_constant<std::size_t, 2>());
  if (size == 1) return action(std::integral_constant<std::size_t, 1>());
  if (size == 3) return action(std::integral_constant<std::size_t, 3>());
  return action(std::integral_constant<std::size_t, 8>());
}

/// Between a `Size`-byte value and the word whose first `Size` bytes in memory are its field, in either direction.
template <std::size_t Size>
std::uint64_t reorder(std::uint64_t word, bool big_endian) {
  static_assert(std::endian::native == std::endian::little);
  return detail::usually(big_endian) ? __builtin_bswap64(word) >> (64 - 8 * Size) : word;
}

[[noreturn, gnu::noinline]] void throw_too_long(std::uint64_t length, std::size_t field_size) {
  throw std::length_error(
      fmt::format("a length of {} does not fit a field of {} bytes", static_cast<std::int64_t>(length), field_size));
}

constexpr std::int64_t most = std::numeric_limits<std::int64_t>::max();

}  // namespace

LengthFieldDecoder::LengthFieldDecoder(const LengthField& field)
    : ByteDecoder(unlimited),
      header_bytes_(field.offset + field.size),
      strip_(field.strip.value_or(header_bytes_)),
      max_frame_bytes_(std::min<std::size_t>(field.max_frame_bytes, most / 2)),
      adjustment_(field.adjustment),
      field_size_(checked_field_size(field.size)),
      fail_fast_(field.fail_fast),
      big_endian_(field.byte_order == std::endian::big) {
  if (field.offset > max_frame_bytes_ || header_bytes_ > max_frame_bytes_) {
    throw std::invalid_argument(
        fmt::format("max_frame_bytes is {}, which leaves no room for a length field of {} at offset {}",
                    field.max_frame_bytes, field.size, field.offset));
  }
}

std::size_t LengthFieldDecoder::decode(Context& context, ByteView input) {
  if (to_skip_ != 0) return skip(context, input.size());
  return with_field_size(field_size_, [&](auto size) { return decode_frames<size()>(context, input); });
}

template <std::size_t FieldSize>
std::size_t LengthFieldDecoder::decode_frames(Context& context, ByteView input) {
  const std::byte* frame = input.begin();
  for (std::size_t left = input.size(); left >= header_bytes_;) {
    std::uint64_t value = 0;
    std::memcpy(&value, frame + header_bytes_ - FieldSize, FieldSize);
    value = reorder<FieldSize>(value, big_endian_);

    std::int64_t body = 0;
    const bool is_wild = __builtin_add_overflow(value, adjustment_, &body) || value > most || body < 0;
    const std::size_t size = header_bytes_ + static_cast<std::size_t>(body);
    if (is_wild || size > max_frame_bytes_ || size < strip_) [[unlikely]] {
      // The frames before it are reported as used first.
      return frame != input.begin() ? input.size() - left : refuse(context, value);
    }
    if (!detail::usually(size <= left)) break;
    const bool wants_more = emit(context, {frame + strip_, size - strip_});
    frame += size;
    left -= size;
    if (!detail::usually(wants_more)) break;
  }
  return static_cast<std::size_t>(frame - input.begin());
}

/// Uses up the header of a frame that cannot be given, and arranges to skip the rest if its end is known.
std::size_t LengthFieldDecoder::refuse(Context& context, std::uint64_t value) {
  std::int64_t body = 0;
  if (value > most || __builtin_add_overflow(value, adjustment_, &body) || body < 0) {
    context.fire_error(
        CorruptedFrame(fmt::format("a frame's length field holds {}, which with an adjustment of {} is no length",
                                   static_cast<std::int64_t>(value), adjustment_)));
    return header_bytes_;
  }
  to_skip_ = static_cast<std::uint64_t>(body);
  const std::uint64_t size = header_bytes_ + to_skip_;
  if (size <= max_frame_bytes_) {
    context.fire_error(
        CorruptedFrame(fmt::format("a frame of {} bytes is shorter than the {} to strip", size, strip_)));
    return header_bytes_;
  }
  unreported_size_ = size;
  if (fail_fast_) report_too_long(context);
  return header_bytes_;
}

std::size_t LengthFieldDecoder::skip(Context& context, std::size_t available) {
  const std::uint64_t skipped = std::min<std::uint64_t>(to_skip_, available);
  to_skip_ -= skipped;
  if (to_skip_ == 0 && unreported_size_ != 0) report_too_long(context);
  return skipped;
}

void LengthFieldDecoder::report_too_long(Context& context) {
  context.fire_error(TooLongFrame(fmt::format("a frame of {} bytes is longer than max_frame_bytes, which is {}",
                                              std::exchange(unreported_size_, 0), max_frame_bytes_)));
}

LengthFieldPrepender::LengthFieldPrepender(const LengthPrefix& prefix)
    : adjustment_(prefix.adjustment + (prefix.counts_itself ? static_cast<std::int64_t>(prefix.size) : 0)),
      max_length_(checked_field_size(prefix.size) == 8 ? most : (std::uint64_t{1} << (8 * prefix.size)) - 1),
      size_(static_cast<std::uint8_t>(prefix.size)),
      big_endian_(prefix.byte_order == std::endian::big) {}

void LengthFieldPrepender::on_write(Context& context, ByteView body) {
  const std::uint64_t length =
      body.size() + static_cast<std::uint64_t>(adjustment_);  // a negative one wraps, and is refused
  if (length > max_length_) [[unlikely]] {
    throw_too_long(length, size_);
  }
  with_field_size(size_, [&](auto size) {
    const std::uint64_t field = reorder<size()>(length, big_endian_);
    context.write({&field, size()}, body);
  });
}

void LengthFieldPrepender::call_on_write(detail::Parcel body) { on_write(own_context(), body.open<ByteView>()); }

}  // namespace loopyard
