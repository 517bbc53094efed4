// libFuzzer's entry points. It ignores arguments that start with two dashes, which are these:
//
//   --prepare=FOLDER  writes each target's seeds and dictionary there, prints the targets' names, and exits
//   --target=NAME     picks the target to run

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>

#include "target.hpp"

namespace {

bool (*chosen_check)(std::string_view) = nullptr;

void prepare(const fuzz::Target& target, const std::filesystem::path& folder) {
  std::filesystem::create_directories(folder / "corpus");
  for (std::size_t i = 0; i < target.seeds.size(); ++i) {
    std::ofstream(folder / "corpus" / ("seed-" + std::to_string(i)), std::ios::binary) << target.seeds[i];
  }
  std::ofstream dictionary(folder / "dictionary");
  for (const std::string& word : target.dictionary) dictionary << '"' << fuzz::escaped(word) << "\"\n";
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  std::string_view value = *count > 1 ? (*arguments)[1] : "";
  const std::string_view option = fuzz::take(value, value.find('=') + 1);
  for (const fuzz::Target& target : fuzz::targets()) {
    if (option == "--target=" && value == target.name) chosen_check = target.check;
    if (option != "--prepare=") continue;
    prepare(target, std::filesystem::path(value) / target.name);
    std::cout << target.name << '\n';
  }
  if (option == "--prepare=") std::exit(0);
  if (chosen_check != nullptr) return 0;
  std::cerr << "The first argument must be --prepare=FOLDER, or --target=NAME with a name that it prints\n";
  std::exit(2);
}

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  chosen_check({reinterpret_cast<const char*>(data), size});
  return 0;
}
