#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

#include <boost/container/small_vector.hpp>

#include <loopyard/http/server_options.hpp>

namespace loopyard::http {

/// Empty for an unknown status. It is here so that only one file of this library includes Beast.
[[nodiscard]] std::string_view reason_phrase(int status) noexcept;

struct Refusal {
  int status = 0;
  const char* reason = "";

  explicit operator bool() const noexcept { return status != 0; }
};

/// What one step of a reader found. It borrows from the input and from the reader.
struct Reading {
  Reading() noexcept {}  // NOLINT(modernize-use-equals-default): a defaulted one would clear the room in `fields`

  bool begins = false;  // a head was read
  bool gives = false;   // `request` is for the handlers
  bool expects_continue = false;
  Refusal refusal;
  Request request;
  boost::container::small_vector<Header, 48> fields;
};

/// Turns a connection's bytes into requests. No verdict depends on how the bytes were split: the parser is shown
/// only whole heads, chunk lines and trailers, which are found and bounded here first.
class RequestReader {
 public:
  RequestReader() noexcept;
  ~RequestReader();

  /// Takes one step, and returns how many bytes that used. Those that it leaves come again, with more after them.
  std::size_t read(std::string_view input, const ServerOptions& options, Reading& reading) {
    return body_ ? read_body(input, options, reading) : read_head(input, options, reading);
  }

  /// Frees a body that has been given, after which its `Reading` is no longer valid.
  void release() noexcept {
    if (is_given_) drop_body();
  }

  [[nodiscard]] bool is_in_head() const noexcept { return !body_ && scanned_ != 0; }
  [[nodiscard]] bool is_in_body() const noexcept { return body_ && !is_given_; }

  [[nodiscard]] std::size_t gathered_bytes() const noexcept;
  void drop_gathered() noexcept;

  /// Whether the next step gives the end of a streamed body, for which it needs no input.
  [[nodiscard]] bool owes_end() const noexcept;

 private:
  class Parser;
  struct Body;
  struct Scan;

  std::size_t read_head(std::string_view input, const ServerOptions& options, Reading& reading);
  std::size_t read_body(std::string_view input, const ServerOptions& options, Reading& reading);
  void drop_body() noexcept;
  Scan find_head(std::string_view input, const ServerOptions& options);
  Scan find_chunk_line(std::string_view input, const ServerOptions& options);
  Scan find_line_end(std::string_view input, std::size_t limit, bool of_blank_line, Refusal too_long);

  std::unique_ptr<Body> body_;
  std::size_t scanned_ = 0;     // how much of the input has been searched already
  std::size_t first_line_ = 0;  // its size, once its end has been found
  bool is_given_ = false;
  bool skipped_blank_line_ = false;
};

}  // namespace loopyard::http
