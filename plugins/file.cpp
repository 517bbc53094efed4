#include "file.hpp"

#include <unistd.h>

#include <cerrno>

#include <fmt/format.h>

#include <loopyard/error.hpp>

namespace loopyard::host {

Descriptor::~Descriptor() {
  if (number_ >= 0) ::close(number_);
}

void throw_errno(std::string_view verb, const std::filesystem::path& file) {
  const std::error_code code(errno, std::generic_category());
  throw Error(fmt::format("cannot {} {}: {}", verb, file.string(), code.message()), code);
}

std::string read_up_to(const Descriptor& source, std::size_t limit, const std::filesystem::path& file) {
  constexpr std::size_t piece = 64 * 1024;
  std::string bytes;
  while (bytes.size() <= limit) {
    const std::size_t had = bytes.size();
    bytes.resize(had + piece);
    const ssize_t got = ::read(source.number(), bytes.data() + had, piece);
    if (got < 0 && errno != EINTR) throw_errno("read", file);
    bytes.resize(had + (got > 0 ? static_cast<std::size_t>(got) : 0));
    if (got == 0) break;
  }
  return bytes;
}

}  // namespace loopyard::host
