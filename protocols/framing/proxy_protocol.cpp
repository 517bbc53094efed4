#include <algorithm>
#include <array>
#include <string_view>

#include <fmt/format.h>

#include <loopyard/proxy_protocol.hpp>

namespace loopyard {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view header_attribute = "loopyard.proxy_header";
constexpr std::string_view text_signature = "PROXY ";
constexpr std::string_view binary_signature = "\r\n\r\n\0\r\nQUIT\n"sv;
constexpr std::size_t longest_text_header = 107;
constexpr std::size_t binary_prefix_bytes = 16;
constexpr std::uint8_t checksum_field = 0x03;
constexpr std::uint8_t padding_field = 0x04;

void require_valid(bool holds, std::string_view fault) {
  if (!holds) throw CorruptedFrame(fmt::format("the PROXY protocol header {}", fault));
}

bool could_begin(ByteView input, std::string_view signature) {
  return signature.starts_with(input.first(signature.size()).text());
}

/// Takes `count` bytes from the front of `rest`.
ByteView take_bytes(ByteView& rest, std::size_t count) {
  require_valid(count <= rest.size(), "is shorter than its contents");
  return std::exchange(rest, rest.skip(count)).first(count);
}

/// Takes a big-endian number likewise.
template <class Number>
Number take_number(ByteView& rest) {
  std::uint32_t value = 0;
  for (const std::byte byte : take_bytes(rest, sizeof(Number))) {
    value = value << 8 | std::to_integer<std::uint32_t>(byte);
  }
  return static_cast<Number>(value);
}

std::string_view take_word(std::string_view& rest) {
  const std::string_view word = rest.substr(0, rest.find(' '));
  rest.remove_prefix(std::min(rest.size(), word.size() + 1));
  return word;
}

Address text_address(Family family, std::string_view host, std::string_view port) {
  const bool is_ipv4 = family == Family::ipv4;
  const auto has_only = [](std::string_view text, std::string_view allowed) {
    return !text.empty() && text.find_first_not_of(allowed) == std::string_view::npos;
  };
  require_valid(has_only(host, is_ipv4 ? "0123456789." : "0123456789abcdefABCDEF:."), "has a bad address");
  require_valid(has_only(port, "0123456789") && (port == "0" || port.front() != '0'), "has a bad port");
  try {
    return Address::parse(is_ipv4 ? fmt::format("{}:{}", host, port) : fmt::format("[{}]:{}", host, port));
  } catch (const Error& error) {
    throw CorruptedFrame(fmt::format("the PROXY protocol header has a bad address: {}", error.what()));
  }
}

/// Each reader returns the size of the header, or zero if it is incomplete.
std::size_t read_text(ByteView input, ProxyHeader& header) {
  const std::size_t end = input.first(longest_text_header).text().find("\r\n");
  if (end == std::string_view::npos) {
    if (input.size() < longest_text_header) return 0;
    throw TooLongFrame(fmt::format("the PROXY protocol header has no CRLF in {} bytes", longest_text_header));
  }
  header.version = 1;
  std::string_view rest = input.first(end).skip(text_signature.size()).text();
  const std::string_view protocol = take_word(rest);
  if (protocol == "UNKNOWN") return end + 2;
  require_valid(protocol == "TCP4" || protocol == "TCP6", "names neither TCP4, TCP6 nor UNKNOWN");

  const Family family = protocol == "TCP4" ? Family::ipv4 : Family::ipv6;
  const std::string_view source = take_word(rest);
  const std::string_view destination = take_word(rest);
  header.source = text_address(family, source, take_word(rest));
  header.destination = text_address(family, destination, rest);
  header.is_relayed = true;
  return end + 2;
}

Address take_address(ByteView& rest, Family family) {
  Address address{.family = family};
  ByteView bytes = take_bytes(rest, family == Family::ipv4 ? 4 : family == Family::ipv6 ? 16 : address.bytes.size());
  if (family == Family::unix_domain) {
    // An abstract name starts with NUL, and ends only where the padding does.
    const std::string_view path = bytes.text();
    bytes = bytes.first(path.front() != '\0' ? path.find('\0') : path.find_last_not_of('\0') + 1);
    address.path_size = static_cast<std::uint8_t>(bytes.size());
  }
  std::memcpy(address.bytes.data(), bytes.data(), bytes.size());
  return address;
}

/// CRC-32C, with the four bytes at `hole` taken as zero.
std::uint32_t checksum_of(ByteView whole, const std::byte* hole) {
  std::uint32_t sum = ~0U;
  for (const std::byte& byte : whole) {
    if (&byte < hole || &byte >= hole + 4) sum ^= std::to_integer<std::uint32_t>(byte);
    for (int bit = 0; bit < 8; ++bit) sum = (sum >> 1) ^ ((sum & 1) != 0 ? 0x82F63B78 : 0);
  }
  return ~sum;
}

void read_fields(ByteView whole, ByteView rest, ProxyHeader& header) {
  for (bool has_checksum = false; !rest.empty();) {
    const auto type = take_number<std::uint8_t>(rest);
    const auto size = take_number<std::uint16_t>(rest);
    ByteView value = take_bytes(rest, size);
    if (type == checksum_field) {
      require_valid(size == 4 && !std::exchange(has_checksum, true), "has a malformed checksum");
      const std::uint32_t sum = checksum_of(whole, value.data());
      require_valid(sum == take_number<std::uint32_t>(value), "fails its checksum");
    } else if (type != padding_field) {
      header.fields.push_back({type, value.to_owned()});
    }
  }
}

std::size_t read_binary(ByteView input, std::size_t max_bytes, ProxyHeader& header) {
  if (input.size() < binary_prefix_bytes) return 0;
  ByteView rest = input.skip(binary_signature.size());
  const auto command = take_number<std::uint8_t>(rest);
  const auto kind = take_number<std::uint8_t>(rest);
  const std::size_t size = binary_prefix_bytes + take_number<std::uint16_t>(rest);
  require_valid(command == 0x20 || command == 0x21, "has an unknown version or command");
  if (size > max_bytes) {
    throw TooLongFrame(fmt::format("a PROXY protocol header of {} bytes is longer than max_header_bytes, which is {}",
                                   size, max_bytes));
  }
  if (input.size() < size) return 0;
  header.version = 2;
  if (command == 0x20) return size;  // the balancer's own connection

  constexpr std::array families{Family::none, Family::ipv4, Family::ipv6, Family::unix_domain};
  const std::size_t family_number = kind / 16U;
  const std::size_t protocol = kind % 16U;
  require_valid(family_number < families.size() && protocol <= 2, "has an unknown family or protocol");
  if (family_number == 0 || protocol == 0) return size;

  rest = rest.first(size - binary_prefix_bytes);
  header.source = take_address(rest, families.at(family_number));
  header.destination = take_address(rest, families.at(family_number));
  if (header.source.is_ip()) {
    header.source.port = take_number<std::uint16_t>(rest);
    header.destination.port = take_number<std::uint16_t>(rest);
  }
  header.is_relayed = true;
  read_fields(input.first(size), rest, header);
  return size;
}

}  // namespace

std::optional<ProxyHeader> ProxyHeader::of(const Channel& channel) {
  return channel.attribute<ProxyHeader>(header_attribute);
}

Address client_address(const Channel& channel) {
  const std::optional<ProxyHeader> header = ProxyHeader::of(channel);
  return header ? header->source : channel.remote_address();
}

void ProxyProtocolDecoder::on_added(Context& context) {
  if (limits_.timeout <= Duration::zero()) return;
  timer_ = context.schedule(
      [&context] {
        context.fire_error(Timeout("the PROXY protocol header did not arrive in time"));
        context.close();
      },
      limits_.timeout);
}

void ProxyProtocolDecoder::on_active(Context& context) {
  holds_active_ = true;
  context.read();  // without `auto_read`, those who would ask have not been told of the channel
}

void ProxyProtocolDecoder::on_input_shutdown(Context& context) {
  has_header_ ? context.fire_input_shutdown() : context.close();
}

void ProxyProtocolDecoder::on_inactive(Context& context) {
  if (!holds_active_) context.fire_inactive();
}

void ProxyProtocolDecoder::on_removed(Context& context) {
  stop_timer();
  if (std::exchange(holds_active_, false) && context.channel().is_active()) context.fire_active();
  ByteDecoder::on_removed(context);
}

void ProxyProtocolDecoder::stop_timer() {
  if (timer_.is_valid()) std::exchange(timer_, {}).cancel();
}

std::size_t ProxyProtocolDecoder::decode(Context& context, ByteView input) {
  std::size_t size = 0;
  if (!has_header_) {
    const bool is_text = could_begin(input, text_signature);
    require_valid(is_text || could_begin(input, binary_signature), "is missing");
    const Channel channel = context.channel();
    ProxyHeader header;
    header.source = channel.remote_address();
    header.destination = channel.local_address();
    size = is_text ? read_text(input, header) : read_binary(input, limits_.max_header_bytes, header);
    if (size == 0) return 0;

    has_header_ = true;
    stop_timer();
    channel.set_attribute(std::string(header_attribute), header);
    if (std::exchange(holds_active_, false)) context.fire_active();
    context.fire_user_event(std::move(header));
  }
  // If those events paused the channel, the bytes after the header wait here until it resumes. But a handshake that
  // goes on through the pause needs them now.
  if (!context.is_removed() && (context.takes_input() || size == input.size())) context.pipeline().remove(*this);
  return size;
}

}  // namespace loopyard
