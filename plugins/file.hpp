#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

namespace loopyard::host {

/// Owns a file descriptor, or none if it is negative.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) noexcept : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  explicit operator bool() const noexcept { return number_ >= 0; }
  [[nodiscard]] int number() const noexcept { return number_; }

 private:
  int number_;
};

/// Throws `Error` for `errno`, as in `cannot read engine.json: Permission denied`.
[[noreturn]] void throw_errno(std::string_view verb, const std::filesystem::path& file);

/// Reads until the end, or until it has more than `limit` bytes. `file` is for the message.
[[nodiscard]] std::string read_up_to(const Descriptor& source, std::size_t limit, const std::filesystem::path& file);

}  // namespace loopyard::host
