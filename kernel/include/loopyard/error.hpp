#pragma once

#include <exception>
#include <stdexcept>
#include <string>
#include <system_error>
#include <utility>

namespace loopyard {

/// A mistake or an obstacle in setting something up. The message gives the cause and the remedy.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message, std::error_code code = {}) : std::runtime_error(message), code_(code) {}

  /// The system's or the engine's code for the cause, if it has one.
  [[nodiscard]] std::error_code code() const noexcept { return code_; }

 private:
  std::error_code code_;
};

/// A loop would not take a task: it has shut down, or its queue is full.
class RejectedExecution : public Error {
 public:
  using Error::Error;
};

/// A loop's thread was about to wait for something that only that loop can finish.
class BlockingOperation : public Error {
 public:
  using Error::Error;
};

class Cancelled : public Error {
 public:
  Cancelled() : Error("cancelled", std::make_error_code(std::errc::operation_canceled)) {}
};

class Timeout : public Error {
 public:
  explicit Timeout(const std::string& message = "timed out")
      : Error(message, std::make_error_code(std::errc::timed_out)) {}
};

/// Every `Promise` of a future was dropped before any completed it.
class BrokenPromise : public Error {
 public:
  BrokenPromise() : Error("the promise was dropped before it was completed") {}
};

/// The engine's own I/O errors. The system's come as `std::errc` values.
enum class Errc {
  channel_closed = 1,
  output_shut_down,
  not_registered,
  already_registered,
  wrong_transport,
  too_much_queued,
  write_stalled,
  loop_shut_down,
  host_not_found,
  end_of_input,
  evicted,
};

[[nodiscard]] std::error_code make_error_code(Errc error) noexcept;

/// Something that went wrong, as a value: an exception, an error code, or nothing.
class Failure {
 public:
  Failure() noexcept = default;
  Failure(std::exception_ptr exception) noexcept : exception_(std::move(exception)) {}
  Failure(std::error_code code) : Failure(std::system_error(code)) {}
  Failure(Errc error) : Failure(make_error_code(error)) {}
  template <class Exception>
    requires std::is_base_of_v<std::exception, Exception>
  Failure(const Exception& exception) : exception_(std::make_exception_ptr(exception)) {
    if constexpr (std::is_base_of_v<std::system_error, Exception> || std::is_base_of_v<Error, Exception>) {
      known_code_ = exception.code();
    }
  }

  /// The exception being handled.
  [[nodiscard]] static Failure current() noexcept { return std::current_exception(); }

  explicit operator bool() const noexcept { return static_cast<bool>(exception_); }
  [[nodiscard]] const std::exception_ptr& exception() const noexcept { return exception_; }
  [[noreturn]] void rethrow() const { std::rethrow_exception(exception_); }

  /// The code of a `std::system_error` or an `Error`; otherwise empty.
  [[nodiscard]] std::error_code code() const noexcept;
  [[nodiscard]] std::string message() const;

  /// The exception if it is an `Exception`, else null. It lives as long as this failure.
  template <class Exception>
  [[nodiscard]] const Exception* as() const noexcept {
    if (!exception_) return nullptr;
    try {
      rethrow();
    } catch (const Exception& exception) {
      return &exception;
    } catch (...) {
      return nullptr;
    }
  }

 private:
  std::exception_ptr exception_;
  std::error_code known_code_;  // spares `code` a throw, which takes microseconds
};

}  // namespace loopyard

template <>
struct std::is_error_code_enum<loopyard::Errc> : std::true_type {};
