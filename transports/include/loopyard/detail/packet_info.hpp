#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <cstring>

#include <loopyard/detail/socket_calls.hpp>

// The control messages that tell which local address a datagram came to, and choose the one that it leaves from.
namespace loopyard::detail {

#if defined(__APPLE__) && !defined(IPV6_RECVPKTINFO)
// RFC 3542's numbers, which macOS hides unless a macro was defined before any header was read.
inline constexpr int ipv6_receive_packet_info = 61;
inline constexpr int ipv6_packet_info = 46;
#else
inline constexpr int ipv6_receive_packet_info = IPV6_RECVPKTINFO;
inline constexpr int ipv6_packet_info = IPV6_PKTINFO;
#endif

#ifdef IP_PKTINFO
using Ipv4PacketInfo = in_pktinfo;
inline constexpr int ipv4_destination = IP_PKTINFO;
inline constexpr int ipv4_source = IP_PKTINFO;

/// For a broadcast, `ipi_spec_dst` is an address that can be answered from. macOS leaves it empty.
inline in_addr destination_of(const in_pktinfo& info) noexcept {
  return info.ipi_spec_dst.s_addr != 0 ? info.ipi_spec_dst : info.ipi_addr;
}
inline in_addr& source_of(in_pktinfo& info) noexcept { return info.ipi_spec_dst; }
#else
using Ipv4PacketInfo = in_addr;
inline constexpr int ipv4_destination = IP_RECVDSTADDR;
inline constexpr int ipv4_source = IP_SENDSRCADDR;

inline in_addr destination_of(in_addr info) noexcept { return info; }
inline in_addr& source_of(in_addr& info) noexcept { return info; }
#endif

/// Room for both families' messages, which a dual-stack socket gets together.
struct alignas(std::max_align_t) ControlBuffer {
  std::array<char, 96> bytes;
};

[[nodiscard]] inline Errno ask_for_destinations(Descriptor socket, Family family) noexcept {
  const Errno ipv4_error = set_integer(socket, IPPROTO_IP, ipv4_destination, 1);  // Only Linux takes it for both.
  return family == Family::ipv4 ? ipv4_error : set_integer(socket, IPPROTO_IPV6, ipv6_receive_packet_info, 1);
}

template <class Payload>
[[nodiscard]] Payload payload_of(cmsghdr* message) noexcept {
  Payload payload;
  std::memcpy(&payload, CMSG_DATA(message), sizeof(payload));
  return payload;
}

/// Puts the host that a received datagram was sent to into `local`, whose family is the socket's.
inline void read_destination(msghdr& header, Address& local) noexcept {
  for (cmsghdr* message = CMSG_FIRSTHDR(&header); message != nullptr; message = CMSG_NXTHDR(&header, message)) {
    if (message->cmsg_level == IPPROTO_IP && message->cmsg_type == ipv4_destination) {
      const in_addr host = destination_of(payload_of<Ipv4PacketInfo>(message));
      std::uint8_t* place = local.bytes.data();
      if (local.family == Family::ipv6) place = std::fill_n(std::fill_n(place, 10, 0), 2, 0xff);  // ::ffff:a.b.c.d
      std::memcpy(place, &host, sizeof(host));
      return;
    }
    if (message->cmsg_level == IPPROTO_IPV6 && message->cmsg_type == ipv6_packet_info) {
      const auto info = payload_of<in6_pktinfo>(message);
      std::memcpy(local.bytes.data(), &info.ipi6_addr, sizeof(in6_addr));
      local.scope = IN6_IS_ADDR_LINKLOCAL(&info.ipi6_addr) ? static_cast<std::uint32_t>(info.ipi6_ifindex) : 0;
    }
  }
}

template <class Payload>
void attach(msghdr& header, ControlBuffer& buffer, int level, int type, const Payload& payload) noexcept {
  header.msg_control = buffer.bytes.data();
  header.msg_controllen = CMSG_SPACE(sizeof(payload));
  std::memset(buffer.bytes.data(), 0, CMSG_SPACE(sizeof(payload)));
  auto* message = static_cast<cmsghdr*>(header.msg_control);
  message->cmsg_level = level;
  message->cmsg_type = type;
  message->cmsg_len = CMSG_LEN(sizeof(payload));
  std::memcpy(CMSG_DATA(message), &payload, sizeof(payload));
}

/// Makes a datagram leave from `local`, if that is an address which anything can leave from.
inline void write_source(msghdr& header, ControlBuffer& buffer, const Address& local) noexcept {
  if (local.family == Family::ipv4) {
    Ipv4PacketInfo info{};
    std::memcpy(&source_of(info), local.bytes.data(), sizeof(in_addr));
    const bool is_group = local.bytes[0] >= 224;
    if (source_of(info).s_addr != 0 && !is_group) attach(header, buffer, IPPROTO_IP, ipv4_source, info);
  } else if (local.family == Family::ipv6) {
    in6_pktinfo info{};
    std::memcpy(&info.ipi6_addr, local.bytes.data(), sizeof(in6_addr));
    info.ipi6_ifindex = local.scope;
    if (IN6_IS_ADDR_UNSPECIFIED(&info.ipi6_addr) || IN6_IS_ADDR_MULTICAST(&info.ipi6_addr)) return;
    attach(header, buffer, IPPROTO_IPV6, ipv6_packet_info, info);
  }
}

}  // namespace loopyard::detail
