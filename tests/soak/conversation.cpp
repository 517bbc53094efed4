#include "conversation.hpp"

#include <fmt/format.h>

#include "protocols/http/frames.hpp"

namespace soak {
namespace {

namespace wire = http_tests::frames;

const std::string date_line = fmt::format("Date: {}\r\n", fixed_date);

void add_proxy_header(Conversation& talk, Dice& dice) {
  const std::size_t host = dice.below(256);
  const std::size_t port = dice.below(65'536);
  talk.proxy_header = dice.one_in(2) ? fmt::format("PROXY TCP4 127.0.1.{} 127.0.0.1 {} 80\r\n", host, port)
                                     : std::string("\r\n\r\n\0\r\nQUIT\n\x21\x11\0\x0c", 16) +
                                           wire::big_endian(0x7f000100 + host, 4) + wire::big_endian(0x7f000001, 4) +
                                           wire::big_endian(port, 2) + wire::big_endian(80, 2);
  talk.replies.push_back({fmt::format("127.0.1.{}:{}", host, port)});
}

std::string in_chunks(std::string_view body, std::size_t chunk_bytes) {
  std::string chunks;
  for (std::size_t at = 0; at < body.size(); at += chunk_bytes) {
    const std::string_view chunk = body.substr(at, chunk_bytes);
    chunks.append(fmt::format("{:x}\r\n", chunk.size())).append(chunk).append("\r\n");
  }
  return chunks + "0\r\n\r\n";
}

void add_http_exchange(Conversation& talk, std::string_view body, Dice& dice) {
  static constexpr std::array<std::string_view, 3> targets{"/now", "/later", "/stream"};
  const std::string_view target = dice.pick(targets);
  const std::string length = fmt::format("Content-Length: {}\r\n", body.size());
  talk.request += dice.one_in(2) ? http_tests::post(length, body, target)
                                 : http_tests::post(http_tests::chunked,
                                                    in_chunks(body, 1 + body.size() / (1 + dice.below(9))), target);

  const bool is_streamed = target == "/stream";
  const std::string head = "HTTP/1.1 200 OK\r\n" + date_line + (is_streamed ? http_tests::chunked : length);
  const std::string rest = "\r\n" + (is_streamed ? in_chunks(body, streamed_piece_bytes) : std::string(body));
  talk.replies.push_back({head + rest, head + http_tests::closing + rest});
}

void add_websocket_reply(Conversation& talk, int first, const std::string& payload) {
  talk.replies.push_back({wire::frame(first, payload), wire::frame(wire::close, wire::code(1001))});
}

void add_websocket_message(Conversation& talk, const std::string& message, Dice& dice) {
  if (dice.one_in(2)) {
    talk.request += wire::masked(wire::last | wire::binary, message);
  } else {  // in two fragments, around a ping
    const std::size_t cut = dice.below(message.size() + 1);
    const std::string probe(dice.bytes(dice.below(126)));
    talk.request += wire::masked(wire::binary, message.substr(0, cut)) + wire::masked(wire::ping, probe) +
                    wire::masked(wire::last | wire::more, message.substr(cut));
    add_websocket_reply(talk, wire::pong, probe);
  }
  add_websocket_reply(talk, wire::last | wire::binary, message);
}

/// Its frames follow the handshake without waiting for the answer.
void add_websocket(Conversation& talk, std::size_t size_bits, Dice& dice) {
  talk.protocol = "WebSocket";
  talk.ends_itself = true;
  talk.request += wire::handshake;
  talk.replies.push_back({std::string(wire::accepted).insert(wire::accepted.rfind("Connection"), date_line)});
  for (std::size_t left = 1 + dice.below(4); left > 0; --left) {
    add_websocket_message(talk, std::string(dice.bytes(dice.size(size_bits))), dice);
  }
  talk.request += wire::masked(wire::close, wire::code(1000));
  add_websocket_reply(talk, wire::close, wire::code(1000));
}

}  // namespace

Conversation make_conversation(const Door& door, std::size_t size_bits, Dice& dice) {
  Conversation talk{door.service == Service::echo ? "echo" : door.service == Service::framed ? "framed" : "HTTP"};
  if (door.has_proxy_header) add_proxy_header(talk, dice);
  for (std::size_t left = 1 + dice.below(8); left > 0; --left) {
    const std::string_view body = dice.bytes(dice.size(size_bits));
    if (door.service == Service::http) {
      add_http_exchange(talk, body, dice);
      continue;
    }
    const bool is_framed = door.service == Service::framed;
    const std::string message = (is_framed ? wire::big_endian(body.size(), 4) : ">").append(body);
    talk.request += message;
    talk.replies.push_back({.usual = message, .may_be_cut = !is_framed});
  }
  if (door.service == Service::http && dice.one_in(2)) add_websocket(talk, size_bits, dice);
  return talk;
}

}  // namespace soak
