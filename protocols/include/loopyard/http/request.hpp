#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include <loopyard/bytes.hpp>
#include <loopyard/http/headers.hpp>
#include <loopyard/http/response.hpp>

namespace loopyard::http {

class OwnedRequest;

/// A request comes `whole`, unless `ServerOptions::streams` picks it. Then it comes as its `head`, any number of
/// `piece`s of its body, and its `end`.
enum class Part : std::uint8_t { whole, head, piece, end };

/// A request, or a part of a streamed one; each part has the method, target and headers. Its text lasts for the call.
/// To answer later, keep `exchange`, or `to_owned()` for all of it.
struct Request {
  Exchange exchange;
  std::string_view method;
  std::string_view target;  ///< As it was sent: nothing is percent-decoded.
  Headers headers;
  ByteView body;
  Headers trailers;
  Part part = Part::whole;

  /// The target without its scheme, host and query.
  [[nodiscard]] std::string_view path() const noexcept;

  /// What follows the target's `?`.
  [[nodiscard]] std::string_view query() const noexcept;

  [[nodiscard]] Response reply(int status = 200) const { return exchange.reply(status); }
  [[nodiscard]] OwnedRequest to_owned() const;
};

/// A request that keeps its text. Copies share it, and may cross threads.
class OwnedRequest {
 public:
  explicit OwnedRequest(const Request& request);

  const Request* operator->() const noexcept { return request_.get(); }
  const Request& operator*() const noexcept { return *request_; }
  operator const Request&() const noexcept { return *request_; }

 private:
  std::shared_ptr<const Request> request_;
};

inline OwnedRequest Request::to_owned() const { return OwnedRequest(*this); }

}  // namespace loopyard::http
