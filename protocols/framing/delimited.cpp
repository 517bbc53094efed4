#include <algorithm>
#include <stdexcept>
#include <string_view>

#include <fmt/format.h>

#include <loopyard/delimited.hpp>

namespace loopyard {
namespace detail {

template <class Find>
std::size_t DelimitedDecoder::cut(Context& context, ByteView input, Find find) {
  std::size_t used = 0;
  for (std::size_t searched = std::exchange(searched_, 0); used < input.size(); searched = 0) {
    const ByteView rest(input.data() + used, input.size() - used);
    Ending ending = find(rest.skip(searched));
    ending.start += searched;
    if (is_discarding_ || ending.start > max_frame_bytes_) [[unlikely]] {
      return used != 0 ? used : discard(context, ending);  // the frames before it are reported as used first
    }
    if (ending.size == 0) {
      searched_ = ending.start;
      break;
    }
    used += ending.start + ending.size;
    if (!emit(context, {rest.data(), ending.start + (strips_ ? 0 : ending.size)})) break;
  }
  return used;
}

std::size_t DelimitedDecoder::discard(Context& context, Ending ending) {
  const bool was_discarding = std::exchange(is_discarding_, ending.size == 0);
  if (fails_fast_ ? !was_discarding : !is_discarding_) {
    context.fire_error(TooLongFrame(fmt::format("a frame is longer than the limit of {} bytes", max_frame_bytes_)));
  }
  return ending.start + ending.size;
}

}  // namespace detail

std::size_t LineDecoder::decode(Context& context, ByteView input) {
  return cut(context, input, [](ByteView rest) -> Ending {
    const std::string_view line = rest.text().substr(0, rest.text().find('\n'));
    const std::size_t start = line.size() - (line.ends_with('\r') ? 1 : 0);
    return {start, line.size() == rest.size() ? 0 : line.size() + 1 - start};
  });
}

DelimiterDecoder::DelimiterDecoder(Delimiters delimiters)
    : DelimitedDecoder(delimiters.max_frame_bytes, delimiters.strip_delimiter, delimiters.fail_fast),
      delimiters_(std::move(delimiters.any_of)) {
  if (delimiters_.empty() || std::ranges::any_of(delimiters_, &std::string::empty)) {
    throw std::invalid_argument("any_of must list at least one delimiter, and no empty one");
  }
  for (const std::string& delimiter : delimiters_) {
    if (first_bytes_.find(delimiter.front()) == std::string::npos) first_bytes_ += delimiter.front();
  }
}

std::size_t DelimiterDecoder::decode(Context& context, ByteView input) {
  return cut(context, input, [this](ByteView rest) { return find(rest); });
}

DelimiterDecoder::Ending DelimiterDecoder::find(ByteView input) const noexcept {
  const std::string_view text = input.text();
  for (std::size_t start = 0;; ++start) {
    start = first_bytes_.size() == 1 ? text.find(first_bytes_.front(), start) : text.find_first_of(first_bytes_, start);
    if (start == std::string_view::npos) return {text.size(), 0};
    const std::string_view rest = input.skip(start).text();
    for (const std::string_view delimiter : delimiters_) {
      if (rest.starts_with(delimiter)) return {start, delimiter.size()};
      if (delimiter.starts_with(rest)) return {start, 0};  // it would win, so the next bytes decide
    }
  }
}

}  // namespace loopyard
