#include "loader/image.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>
#ifndef __APPLE__
#include <link.h>
#endif

#include <cstdint>
#include <cstring>
#include <string_view>

#include <fmt/format.h>

#include <loopyard/error.hpp>

#include "file.hpp"

namespace loopyard::host {
namespace {

constexpr std::size_t largest_plugin = std::size_t{1} << 30;

[[noreturn]] void refuse(const std::filesystem::path& file, std::string_view why) {
  throw Error(fmt::format("{} {}", file.string(), why));
}

[[noreturn]] void refuse_as_incomplete(const std::filesystem::path& file) {
  refuse(file, "is cut short or half-copied; let the copy finish, or copy or build it again");
}

void refuse_if_anyone_can_write(const std::filesystem::path& path, std::filesystem::perms permissions) {
  if ((permissions & std::filesystem::perms::others_write) == std::filesystem::perms::none) return;
  refuse(path, fmt::format("is world-writable, so anyone could run code in this process; keep the plugin elsewhere, "
                           "or run: chmod o-w {}",
                           path.string()));
}

/// Both the folder that names the file and, if that is a link, the folder that holds it.
void check_folders(const std::filesystem::path& file) {
  std::error_code vanished;
  for (const auto& folder : {file.parent_path(), std::filesystem::canonical(file, vanished).parent_path()}) {
    const auto status = std::filesystem::status(folder, vanished);
    if (!vanished) refuse_if_anyone_can_write(folder, status.permissions());
  }
}

#ifdef __APPLE__

// The loader of macOS checks a file's extent and its processor itself.
void check_format(const Image& /*image*/) {}

#else

void require_extent(const Image& image, std::uint64_t offset, std::uint64_t size) {
  if (offset > image.bytes.size() || size > image.bytes.size() - offset) refuse_as_incomplete(image.file);
}

template <class Record>
Record record_at(const Image& image, std::uint64_t table, std::uint64_t index = 0) {
  require_extent(image, table, (index + 1) * sizeof(Record));
  Record record{};
  std::memcpy(&record, image.bytes.data() + table + index * sizeof(Record), sizeof(Record));
  return record;
}

const ElfW(Ehdr) & own_header() {
  Dl_info library{};
  ::dladdr(reinterpret_cast<const void*>(&own_header), &library);
  return *static_cast<const ElfW(Ehdr)*>(library.dli_fbase);
}

/// The system's loader maps what the headers promise, and dies of SIGBUS if the file ends sooner.
void check_format(const Image& image) {
  constexpr std::string_view magic = ELFMAG;
  if (!magic.starts_with(std::string_view(image.bytes).substr(0, magic.size()))) {
    refuse(image.file, "is not a plugin: it is no shared library. Build plugins with loopyard_add_plugin");
  }
  const auto header = record_at<ElfW(Ehdr)>(image, 0);
  if (header.e_ident[EI_CLASS] != own_header().e_ident[EI_CLASS] || header.e_machine != own_header().e_machine) {
    refuse(image.file, "was built for another processor; rebuild it for this one");
  }
  for (std::uint64_t i = 0; i < header.e_phnum; ++i) {
    const auto segment = record_at<ElfW(Phdr)>(image, header.e_phoff, i);
    require_extent(image, segment.p_offset, segment.p_filesz);
  }
  // Section headers come last, and only the first is blank. A copy that reserved its space has zeros where they belong.
  for (std::uint64_t i = 1; i < header.e_shnum; ++i) {
    const auto section = record_at<ElfW(Shdr)>(image, header.e_shoff, i);
    if (section.sh_type == SHT_NULL) refuse_as_incomplete(image.file);
    if (section.sh_type != SHT_NOBITS) require_extent(image, section.sh_offset, section.sh_size);
  }
}

#endif

/// Loading would run a stranger's initialisers, or a sanitizer's, which end the process unless they came first.
void check_symbols(const Image& image) {
  const auto mentions = [&](const char* symbol) {
    return image.bytes.find(symbol, 0, std::strlen(symbol) + 1) != std::string::npos;
  };
  if (!mentions(descriptor_symbol)) {
    refuse(image.file, "is not a plugin: its source needs LOOPYARD_CHOOSER_PLUGIN or LOOPYARD_TRANSPORT_PLUGIN");
  }
  for (const char* sanitizer : {"__asan_init", "__tsan_init"}) {
    if (mentions(sanitizer) && ::dlsym(RTLD_DEFAULT, sanitizer) == nullptr) {
      refuse(image.file, "was built with a sanitizer that this program lacks; build both with the same -fsanitize");
    }
  }
}

}  // namespace

Image Image::read(const std::filesystem::path& file) {
  const Descriptor source(::open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));  // A FIFO must not hang us.
  struct stat before{};
  if (!source || ::fstat(source.number(), &before) != 0) throw_errno("read", file);
  if (!S_ISREG(before.st_mode)) refuse(file, "is not a plugin: it is no regular file");
  const auto size = static_cast<std::size_t>(before.st_size);
  if (size > largest_plugin) refuse(file, "is not a plugin: it is over 1 GiB");
  refuse_if_anyone_can_write(file, static_cast<std::filesystem::perms>(before.st_mode));
  check_folders(file);

  Image image{file, read_up_to(source, size, file)};
  struct stat after{};
  if (::fstat(source.number(), &after) != 0) throw_errno("read", file);
  if (image.bytes.size() != size || after.st_size != before.st_size || after.st_mtime != before.st_mtime) {
    refuse_as_incomplete(file);
  }
  check_format(image);
  check_symbols(image);
  image.digest = std::hash<std::string>()(image.bytes);
  return image;
}

}  // namespace loopyard::host
