#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include <loopyard/byte_decoder.hpp>

namespace loopyard {

struct Lines {
  /// The longest line, without its ending.
  std::size_t max_line_bytes = 64 << 10;
  bool strip_ending = true;

  /// Reports a line that is too long as soon as it passes the limit, rather than at its end.
  bool fail_fast = false;
};

struct Delimiters {
  /// The one that starts first ends the frame; of two that start together, the one that is listed first.
  std::vector<std::string> any_of;

  /// The largest frame, without its delimiter.
  std::size_t max_frame_bytes = 64 << 10;
  bool strip_delimiter = true;
  bool fail_fast = true;
};

namespace detail {

/// What the decoders of lines and of other delimited frames share.
class DelimitedDecoder : public ByteDecoder<ByteView> {
 protected:
  /// With a `size` of zero there is none yet, and `start` is the first place where one may still begin.
  struct Ending {
    std::size_t start;
    std::size_t size;
  };

  DelimitedDecoder(std::size_t max_bytes, bool strips, bool fails_fast) noexcept
      : ByteDecoder(unlimited), max_frame_bytes_(max_bytes), strips_(strips), fails_fast_(fails_fast) {}

  /// A `decode` that cuts wherever `find` says.
  template <class Find>
  std::size_t cut(Context& context, ByteView input, Find find);

 private:
  std::size_t discard(Context& context, Ending ending);

  std::size_t max_frame_bytes_;
  std::size_t searched_ = 0;
  bool strips_;
  bool fails_fast_;
  bool is_discarding_ = false;
};

}  // namespace detail

/// Gives lines that end in LF or CRLF. One that is too long is dropped through its ending, never stored, and reported
/// once to `on_error` as `TooLongFrame`. Decoding then goes on.
class LineDecoder final : public detail::DelimitedDecoder {
 public:
  explicit LineDecoder(const Lines& lines = {}) noexcept
      : DelimitedDecoder(lines.max_line_bytes, lines.strip_ending, lines.fail_fast) {}

 private:
  std::size_t decode(Context& context, ByteView input) override;
};

/// The same, for frames that end in any of some delimiters.
class DelimiterDecoder final : public detail::DelimitedDecoder {
 public:
  /// Throws `std::invalid_argument` if there is no delimiter, or one is empty.
  explicit DelimiterDecoder(Delimiters delimiters);

 private:
  std::size_t decode(Context& context, ByteView input) override;
  [[nodiscard]] Ending find(ByteView input) const noexcept;

  std::vector<std::string> delimiters_;
  std::string first_bytes_;
};

}  // namespace loopyard
