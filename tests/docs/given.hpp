#pragma once

// What the manual's fragments take for granted. A page may define any of these names for itself.

#include <unistd.h>

#include <deque>
#include <string>

#include <loopyard/connection.hpp>
#include <loopyard/delimited.hpp>
#include <loopyard/idle.hpp>
#include <loopyard/length_field.hpp>
#include <loopyard/loopyard.hpp>
#include <loopyard/proxy_protocol.hpp>
#include <loopyard/reply_sequencer.hpp>
#include <loopyard/tls.hpp>

/// The parameters of the function that holds a block's statements.
#define LOOPYARD_DOCS_GIVEN                                                                                            \
  Engine &engine, EventLoopGroup &workers, EventLoopGroup &pool, EventLoop &loop, Channel channel, Pipeline &pipeline, \
      PipelineInitializer initializer, TlsServerContext tls, TlsClientContext client_tls, std::string text,            \
      int descriptor

namespace docs {

using namespace loopyard;
using namespace std::chrono_literals;

// The reader's own code.

struct Echo : Handler<ByteView> {};
struct Replies : Handler<ByteView> {};

struct ByTenant : Chooser {
  std::size_t choose(const Loops& /*loops*/, const Hint& /*hint*/) noexcept override { return 0; }
};

struct Report {
  explicit Report(std::string_view /*path*/) {}
  [[nodiscard]] bool is_done() const { return true; }
  std::string next_page() { return {}; }
};

inline void make_pipeline(Pipeline& /*pipeline*/) {}
inline void save(std::string_view /*text*/) {}
inline std::string look_up(ByteView /*key*/) { return {}; }
inline std::string query_database() { return {}; }
inline std::string render(std::string_view /*path*/) { return {}; }

}  // namespace docs
