#pragma once

#include <cstddef>
#include <stdexcept>

#include <loopyard/byte_decoder.hpp>

namespace loopyard {

/// Cuts a stream into frames of one size.
class FixedLengthDecoder final : public ByteDecoder<ByteView> {
 public:
  /// Throws `std::invalid_argument` for zero.
  explicit FixedLengthDecoder(std::size_t frame_bytes) : ByteDecoder(unlimited), frame_bytes_(frame_bytes) {
    if (frame_bytes == 0) throw std::invalid_argument("frame_bytes is 0, but must be at least 1");
  }

 private:
  std::size_t decode(Context& context, ByteView input) override {
    if (input.size() < frame_bytes_) return 0;
    emit(context, input.first(frame_bytes_));
    return frame_bytes_;
  }

  std::size_t frame_bytes_;
};

}  // namespace loopyard
