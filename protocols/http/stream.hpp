#pragma once

#include <loopyard/http/server_codec.hpp>

#include "response_text.hpp"

namespace loopyard::http {

struct ServerCodec::Stream {
  Ticket ticket;
  Framing framing;
  std::uint64_t left;  // if it is counted
};

}  // namespace loopyard::http
