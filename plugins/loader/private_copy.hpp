#pragma once

#include <filesystem>
#include <memory>

#include "file.hpp"
#include "loader/image.hpp"

namespace loopyard::host {

/// An image under a name that no loaded library has. The system's loader answers a name that it knows with the code
/// that it has, and a mapped file that is overwritten corrupts the process; a copy is safe from both.
class PrivateCopy {
 public:
  /// In memory where the system can load from there, else in the first temporary folder that allows it. Throws `Error`.
  [[nodiscard]] static std::unique_ptr<PrivateCopy> of(const Image& image);

  /// Each is null if that place cannot hold a library that runs.
  [[nodiscard]] static std::unique_ptr<PrivateCopy> in_memory(const Image& image);
  [[nodiscard]] static std::unique_ptr<PrivateCopy> in_folder(const Image& image, const std::filesystem::path& parent);

  ~PrivateCopy() { remove_from_disk(); }

  [[nodiscard]] const std::filesystem::path& path() const noexcept { return path_; }

  /// Whether the system's loader has a library of this name.
  [[nodiscard]] bool is_loaded() const noexcept;

  /// A library needs no name once it is loaded, and this way not even a crash leaves anything behind.
  void remove_from_disk() noexcept;

 private:
  std::filesystem::path path_;
  std::filesystem::path folder_;
  Descriptor memory_;  ///< Stays open, so that debuggers and sanitizers can read symbols through `path_`.
};

}  // namespace loopyard::host
