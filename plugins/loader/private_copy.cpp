#include "loader/private_copy.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <string_view>

#include <fmt/format.h>

namespace loopyard::host {
namespace {

bool write_all(const Descriptor& target, std::string_view bytes) {
  while (target && !bytes.empty()) {
    const ssize_t wrote = ::write(target.number(), bytes.data(), bytes.size());
    if (wrote < 0 && errno != EINTR) return false;
    if (wrote > 0) bytes.remove_prefix(static_cast<std::size_t>(wrote));
  }
  return bytes.empty();
}

bool forbids_code([[maybe_unused]] const std::filesystem::path& folder) {
#ifdef ST_NOEXEC
  struct statvfs mount{};
  return ::statvfs(folder.c_str(), &mount) == 0 && (mount.f_flag & ST_NOEXEC) != 0;
#else
  return false;
#endif
}

}  // namespace

std::unique_ptr<PrivateCopy> PrivateCopy::of(const Image& image) {
  if (auto copy = in_memory(image)) return copy;
  std::error_code none;
  for (const auto& parent : {std::filesystem::temp_directory_path(none), {"/var/tmp"}, image.file.parent_path()}) {
    if (auto copy = in_folder(image, parent)) return copy;
  }
  throw_errno("make a private copy, in memory, in $TMPDIR, in /var/tmp or beside it, of", image.file);
}

std::unique_ptr<PrivateCopy> PrivateCopy::in_memory([[maybe_unused]] const Image& image) {
#ifdef __linux__
  // By number, since `self` would mean the debugger to a debugger.
  std::error_code no_proc;
  const auto descriptors = std::filesystem::canonical("/proc/self/fd", no_proc);
  if (no_proc) return nullptr;

  auto copy = std::make_unique<PrivateCopy>();
  copy->memory_ = Descriptor(::memfd_create(image.file.filename().c_str(), MFD_CLOEXEC));
  if (!write_all(copy->memory_, image.bytes)) return nullptr;

  // A library that failed to unload still has the name of the descriptor that it came from.
  while (copy->memory_) {
    copy->path_ = descriptors / std::to_string(copy->memory_.number());
    if (!copy->is_loaded()) return copy;
    copy->memory_ = Descriptor(::fcntl(copy->memory_.number(), F_DUPFD_CLOEXEC, copy->memory_.number() + 1));
  }
#endif
  return nullptr;
}

std::unique_ptr<PrivateCopy> PrivateCopy::in_folder(const Image& image, const std::filesystem::path& parent) {
  static std::atomic<std::uint64_t> copies{0};
  if (!parent.is_absolute() || forbids_code(parent)) return nullptr;
  std::string folder = parent / fmt::format("loopyard-{}-XXXXXX", ++copies);
  if (::mkdtemp(folder.data()) == nullptr) return nullptr;

  auto copy = std::make_unique<PrivateCopy>();
  copy->folder_ = folder;
  copy->path_ = copy->folder_ / image.file.filename();
  const Descriptor target(::open(copy->path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0500));
  return write_all(target, image.bytes) ? std::move(copy) : nullptr;
}

bool PrivateCopy::is_loaded() const noexcept {
  void* const library = ::dlopen(path_.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (library != nullptr) ::dlclose(library);
  return library != nullptr;
}

void PrivateCopy::remove_from_disk() noexcept {
  if (folder_.empty()) return;
  ::unlink(path_.c_str());
  ::rmdir(folder_.c_str());
  folder_.clear();
}

}  // namespace loopyard::host
