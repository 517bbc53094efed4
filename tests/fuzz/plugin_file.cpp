// The checks that a plugin's file passes before it is loaded. Nothing is loaded here.

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <fstream>

#include <loopyard/error.hpp>

#include "loader/image.hpp"
#include "target.hpp"

namespace fuzz {
namespace {

namespace fs = std::filesystem;

/// Only its owner can write to it, as the loader demands.
struct PrivateFolder {
  PrivateFolder() { require(::mkdtemp(path.data()) != nullptr, "there is a temporary folder", path); }
  ~PrivateFolder() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }

  std::string path = fs::temp_directory_path() / "loopyard-fuzz-XXXXXX";
};

template <class Record>
Record record_in(std::string_view bytes, std::size_t offset) {
  require(offset <= bytes.size() && sizeof(Record) <= bytes.size() - offset, "a header is inside the file");
  Record record{};
  std::memcpy(&record, bytes.data() + offset, sizeof record);
  return record;
}

bool check_plugin_file(std::string_view bytes) {
  static const PrivateFolder folder;
  const fs::path file = fs::path(folder.path) / "chooser-fuzz.so";
  fs::remove(file);
  std::ofstream(file, std::ios::binary) << bytes;
  fs::permissions(file, fs::perms::owner_all);
  try {
    require(loopyard::host::Image::read(file).bytes == bytes, "what is checked is the file");
  } catch (const loopyard::Error& error) {
    require(std::string_view(error.what()).starts_with(file.string()), "an error names the file", error.what());
    return false;
  }
  const auto header = record_in<ElfW(Ehdr)>(bytes, 0);
  for (std::size_t i = 0; i < header.e_phnum; ++i) {
    const auto segment = record_in<ElfW(Phdr)>(bytes, header.e_phoff + i * sizeof(ElfW(Phdr)));
    require(segment.p_filesz <= bytes.size() && segment.p_offset <= bytes.size() - segment.p_filesz,
            "all that would be mapped is inside the file");
  }
  return true;
}

/// The least that passes: a segment, two sections and the descriptor's name.
std::string smallest_plugin() {
  struct {
    ElfW(Ehdr) header;
    ElfW(Phdr) segment;
    std::array<ElfW(Shdr), 2> sections;
  } image{};
  Dl_info program{};
  ::dladdr(reinterpret_cast<const void*>(&smallest_plugin), &program);
  image.header = *static_cast<const ElfW(Ehdr)*>(program.dli_fbase);
  image.header.e_phoff = sizeof image.header;
  image.header.e_phnum = 1;
  image.header.e_shoff = sizeof image.header + sizeof image.segment;
  image.header.e_shnum = 2;
  image.segment.p_filesz = sizeof image;
  image.sections[1].sh_type = SHT_PROGBITS;
  return std::string(reinterpret_cast<const char*>(&image), sizeof image) + loopyard::host::descriptor_symbol + '\0';
}

}  // namespace

Target plugin_file_target() {
  const std::string plugin = smallest_plugin();
  return {"plugin_file",
          check_plugin_file,
          {plugin, plugin.substr(0, 100), "#!/bin/sh\n"},
          {"__asan_init\0"s, "__tsan_init\0"s}};
}

}  // namespace fuzz
