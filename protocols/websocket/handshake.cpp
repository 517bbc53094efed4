#include <array>
#include <string>

#include <openssl/evp.h>
#include <openssl/sha.h>

#include <loopyard/websocket.hpp>

namespace loopyard::websocket {
namespace {

const unsigned char* unsigned_bytes(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

/// Whether `key` is 16 bytes in base64.
bool is_key(std::string_view key) {
  constexpr int size = 24;
  std::array<unsigned char, 18> padded{};
  return key.size() == size && key.ends_with("==") && key.find('=') == size - 2 &&
         EVP_DecodeBlock(padded.data(), unsigned_bytes(key), size) == static_cast<int>(padded.size());
}

std::string proof_of(std::string_view key) {
  const std::string salted = std::string(key) + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
  std::array<unsigned char, SHA_DIGEST_LENGTH> digest{};
  if (SHA1(unsigned_bytes(salted), salted.size(), digest.data()) == nullptr) {
    throw Error("a WebSocket handshake needs SHA-1: enable it in OpenSSL's configuration");
  }
  std::array<unsigned char, 29> encoded{};
  const int size = EVP_EncodeBlock(encoded.data(), digest.data(), SHA_DIGEST_LENGTH);
  return {encoded.begin(), encoded.begin() + size};
}

}  // namespace

http::Response accept(const http::Request& request, PipelineInitializer handlers, const Options& options) {
  const http::Headers& headers = request.headers;
  const auto refuse = [&](int status, const char* why) {
    return request.reply(status).header("Content-Type", "text/plain").body(why);
  };
  if (request.method != "GET") return refuse(405, "A WebSocket opens with GET\n").header("Allow", "GET");
  if (!request.exchange.may_upgrade || !headers.has_token("Upgrade", "websocket")) {
    return refuse(426, "This is a WebSocket\n").header("Upgrade", "websocket");
  }
  if (headers.count("Sec-WebSocket-Version") != 1 || headers["Sec-WebSocket-Version"] != "13") {
    return refuse(426, "The WebSocket version must be 13\n")
        .header("Upgrade", "websocket")
        .header("Sec-WebSocket-Version", "13");
  }
  if (headers.count("Sec-WebSocket-Key") != 1 || !is_key(headers["Sec-WebSocket-Key"])) {
    return refuse(400, "There must be one Sec-WebSocket-Key, of 16 bytes in base64\n");
  }
  if (request.part != http::Part::whole || !request.body.empty()) return refuse(400, "A handshake has no body\n");

  return request.reply(101)
      .header("Upgrade", "websocket")
      .header("Sec-WebSocket-Accept", proof_of(headers["Sec-WebSocket-Key"]))
      .upgrade([options, handlers = std::move(handlers)](Pipeline& pipeline) {
        pipeline.emplace_back<ServerCodec>(options);
        handlers(pipeline);
      });
}

}  // namespace loopyard::websocket
