// Reads one manifest from each line of its input, and prints a line for each: why it is refused, or nothing.

#include <iostream>
#include <string>

#include <loopyard/manifest.hpp>

int main() {
  for (std::string line; std::getline(std::cin, line); std::cout << '\n' << std::flush) {
    try {
      static_cast<void>(loopyard::Manifest::from_json(line));
    } catch (const loopyard::Error& error) {
      std::cout << error.what();
    }
  }
}
