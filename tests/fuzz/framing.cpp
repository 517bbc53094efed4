// Each decoder must agree with a plain model that sees the whole stream at once.

#include <algorithm>

#include <loopyard/delimited.hpp>
#include <loopyard/fixed_length.hpp>
#include <loopyard/length_field.hpp>

#include "stream.hpp"

namespace fuzz {
namespace {

Outcome cut_evenly(std::string_view rest, std::size_t size) {
  Outcome outcome;
  while (rest.size() >= size) outcome.events.push_back(frame_event(take(rest, size)));
  return outcome;
}

Outcome cut_by_length(std::string_view rest, const LengthField& field) {
  __extension__ using Wide = __int128;
  const std::size_t header = field.offset + field.size;
  const std::size_t strip = field.strip.value_or(header);
  Outcome outcome;
  while (rest.size() >= header) {
    std::string digits(rest.substr(field.offset, field.size));
    if (field.byte_order == std::endian::little) std::ranges::reverse(digits);
    const std::uint64_t value = from_big_endian(digits);
    const Wide body = Wide{value} + field.adjustment;
    const bool is_length = value <= INT64_MAX && body >= 0 && body <= INT64_MAX;
    const std::size_t size = header + (is_length ? static_cast<std::size_t>(body) : 0);
    const std::string_view frame = take(rest, size);
    if (size > field.max_frame_bytes) {
      if (field.fail_fast || frame.size() == size) outcome.events.push_back(too_long);
    } else if (!is_length || size < strip) {
      outcome.events.push_back(corrupted);
    } else if (frame.size() == size) {
      outcome.events.push_back(frame_event(frame.substr(strip)));
    }
  }
  return outcome;
}

/// Each line of `bytes` is written as a frame. It must come back, unless its length does not fit the field.
void check_round_trip(std::string_view bytes, const LengthPrefix& prefix) {
  struct LineWriter final : Handler<ByteView> {
    void on_read(Context& context, ByteView line) override { context.write(line); }
    void on_error(Context& /*context*/, const Failure& /*failure*/) override {}
  };
  const auto encoder = [&](Pipeline& pipeline, Pass& /*pass*/) {
    pipeline.emplace_back<DelimiterDecoder>(Delimiters{{"\n"}});
    pipeline.emplace_back<LengthFieldPrepender>(prefix);
    pipeline.emplace_back<LineWriter>();
  };
  const std::string encoded = Pass::run(encoder, bytes).sent;

  const std::int64_t added = prefix.adjustment + (prefix.counts_itself ? static_cast<std::int64_t>(prefix.size) : 0);
  Outcome expected;
  for (std::size_t end = 0; (end = bytes.find('\n')) != std::string_view::npos; bytes.remove_prefix(end + 1)) {
    const std::int64_t length = static_cast<std::int64_t>(end) + added;
    const bool fits = length >= 0 && (prefix.size == 8 || length >> (8 * prefix.size) == 0);
    if (fits) expected.events.push_back(frame_event(bytes.substr(0, end)));
  }
  const LengthField field{.size = prefix.size, .adjustment = -added, .byte_order = prefix.byte_order};
  require_same(Pass::run(frames_of<LengthFieldDecoder>(field), encoded), expected, "what is encoded decodes");
}

template <class FrameDecoder, class Options>
bool agrees(const Options& options, const StreamInput& input, const Outcome& model) {
  require_same(run_at_any_pace(frames_of<FrameDecoder>(options), input), model, "the decoder agrees with its model");
  return has_frame(model);
}

bool check_length_field(std::string_view text) {
  StreamInput input(text);
  enum class Subject { decoder, prepender, fixed_length };
  const Subject subject = input.one_of({Subject::decoder, Subject::prepender, Subject::fixed_length});
  if (subject == Subject::fixed_length) {
    const std::size_t size = 1 + input.below(200);
    return agrees<FixedLengthDecoder>(size, input, cut_evenly(input.bytes(), size));
  }

  const auto size = input.one_of<std::size_t>({4, 1, 2, 3, 8});
  const std::endian order = input.one_of({std::endian::big, std::endian::little});
  if (subject == Subject::prepender) {
    check_round_trip(input.bytes(), {size, input.one_of({0, -3, 2, 250, 65'530}), input.flag(), order});
    return true;
  }
  const LengthField field{.offset = input.below(5),
                          .size = size,
                          .adjustment = input.one_of<std::int64_t>({0, -4, -1, 3, INT64_MIN, INT64_MAX}),
                          .strip = input.one_of<std::optional<std::size_t>>({std::nullopt, 0, 1, 14}),
                          .max_frame_bytes = input.one_of<std::size_t>({16 << 20, 12, 20, 300}),
                          .fail_fast = !input.flag(),
                          .byte_order = order};
  return agrees<LengthFieldDecoder>(field, input, cut_by_length(input.bytes(), field));
}

Outcome cut_at_delimiters(std::string_view rest, const Delimiters& rules) {
  Outcome outcome;
  for (std::size_t size = 0;;) {
    const std::string_view next = rest.substr(size);
    const auto ending = std::ranges::find_if(rules.any_of, [&](std::string_view delimiter) {
      return next.starts_with(delimiter) || delimiter.starts_with(next);
    });
    if (ending == rules.any_of.end()) {
      ++size;
      continue;
    }
    const bool has_ended = next.starts_with(*ending);
    if (size > rules.max_frame_bytes) {
      if (has_ended || rules.fail_fast) outcome.events.push_back(too_long);
    } else if (has_ended) {
      outcome.events.push_back(frame_event(rest.substr(0, size + (rules.strip_delimiter ? 0 : ending->size()))));
    }
    if (!has_ended) return outcome;
    rest.remove_prefix(std::exchange(size, 0) + ending->size());
  }
}

bool check_delimited(std::string_view text) {
  StreamInput input(text);
  const std::size_t count = input.below(4);
  Delimiters rules{.any_of = {"\r\n", "\n"},
                   .max_frame_bytes = input.one_of<std::size_t>({64 << 10, 0, 1, 5, 40}),
                   .strip_delimiter = !input.flag(),
                   .fail_fast = input.flag()};
  if (count == 0) {
    const Lines lines{rules.max_frame_bytes, rules.strip_delimiter, rules.fail_fast};
    return agrees<LineDecoder>(lines, input, cut_at_delimiters(input.bytes(), rules));
  }
  // These overlap themselves and each other.
  rules.any_of.resize(count);
  for (std::string& delimiter : rules.any_of) {
    delimiter = input.one_of({"ab"s, "a"s, "b"s, "aa"s, "aab"s, "aba"s, "abab"s, "ba"s, "\0"s, "\r\n.\r\n"s});
  }
  return agrees<DelimiterDecoder>(rules, input, cut_at_delimiters(input.bytes(), rules));
}

}  // namespace

Target length_field_target() {
  const auto seed = StreamInput::seed;
  return {"length_field",
          check_length_field,
          {seed("0", "\0\0\0\3one\0\0\0\0\0\0\0\5three\0\0"s), seed("0", "\x7f\0\0\0far too long"s),
           seed("01000011", "\x0cone too many\2ok"), seed("021210", "id\7\0abcid\1\0id\4\0"s),
           seed("040003", "\xff\0\0\0\0\0\0\0\0\0\0\0\0\0\0\1x\0\0\0\0\0\0\0\7shorter"s),
           seed("11030", "short\nmuch longer\n\n"), seed("14111", "a\nlittle\n"), seed("22", "onetwosixte")},
          {"\0\0\0\1"s, "\x7f\xff\xff\xff\xff\xff\xff\xff", "\x80\0\0\0\0\0\0\0"s}};
}

Target delimited_target() {
  const auto seed = StreamInput::seed;
  return {"delimited",
          check_delimited,
          {seed("0", "one\ntwo\r\n\n\r\r\nrest\r"), seed("0310", "12345\r\n123456\nok\n"), seed("0301", "no ending"),
           seed("3000604", "xababyabzaabaa"), seed("23119", "dot\r\n.\r\nthen\r\n.\rtoo longab")},
          {"\r\n", "abab", "aab", "\r\n.\r\n"}};
}

}  // namespace fuzz
