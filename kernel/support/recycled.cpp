#include <algorithm>
#include <array>
#include <memory>
#include <span>

#include <loopyard/detail/prefetch.hpp>
#include <loopyard/detail/recycled.hpp>

#include "support/slabs.hpp"

#ifdef __ELF__
extern "C" [[gnu::weak]] void __asan_init();  // NOLINT(readability-identifier-naming)
#endif

namespace loopyard::detail {
namespace {

// Sizes go up in steps of 16 bytes, and from 512 in steps of 256, far enough for the copy of a packet.
constexpr std::size_t fine_classes = 32;
constexpr std::size_t class_count = fine_classes + 14;

constexpr std::size_t class_of(std::size_t size) {
  return size <= 512 ? (size - 1) / 16 : fine_classes + (size - 513) / 256;
}
constexpr std::size_t bytes_of(std::size_t size_class) {
  return size_class < fine_classes ? (size_class + 1) * 16 : 512 + (size_class - fine_classes + 1) * 256;
}

constexpr std::size_t batch = 32;

/// One thread's spare objects of one size.
struct Shelf {
  std::size_t count = 0;
  std::array<void*, 2 * batch> objects;
};

using Shelves = std::array<Shelf, class_count>;

constinit std::array<Slabs, class_count> slabs;
[[gnu::tls_model("initial-exec")]] constinit thread_local Shelves* shelves = nullptr;
constinit thread_local bool is_exiting = false;

struct ShelvesOwner {
  ~ShelvesOwner() {
    for (std::size_t size_class = 0; size_class < class_count; ++size_class) {
      const Shelf& shelf = (*owned)[size_class];
      if (shelf.count != 0) slabs[size_class].give(std::span(shelf.objects).first(shelf.count), bytes_of(size_class));
    }
    shelves = nullptr;
    is_exiting = true;
  }

  const std::unique_ptr<Shelves> owned = std::make_unique<Shelves>();
};

[[gnu::noinline]] Shelves* open_shelves() {
  if (is_exiting) return nullptr;
  thread_local const ShelvesOwner owner;
  return shelves = owner.owned.get();
}

/// Null on a thread that is ending.
Shelf* shelf_for(std::size_t size_class) {
  Shelves* const own = shelves != nullptr ? shelves : open_shelves();
  return own != nullptr ? &(*own)[size_class] : nullptr;
}

bool is_for_the_allocator(std::size_t size_class) {
#ifdef __ELF__
  if (__asan_init != nullptr) return true;  // the address sanitizer must see each object freed
#endif
  return size_class >= class_count;
}

}  // namespace

void* Recycled::operator new(std::size_t size) {
  const std::size_t size_class = class_of(size);
  if (is_for_the_allocator(size_class)) return ::operator new(size);
  Shelf* const shelf = shelf_for(size_class);
  if (shelf == nullptr) {
    void* object = nullptr;
    slabs[size_class].take({&object, 1}, bytes_of(size_class));
    return object;
  }
  if (shelf->count == 0) {
    slabs[size_class].take(std::span(shelf->objects).first(batch), bytes_of(size_class));
    shelf->count = batch;
  }

  // Another core probably had them last.
  constexpr std::size_t lead = 6;
  const std::size_t index = --shelf->count;
  if (index >= lead) {
    const auto* const upcoming = static_cast<const std::byte*>(shelf->objects[index - lead]);
    for (std::size_t offset = 0; offset < size; offset += 64) prefetch_for_writing(upcoming + offset);
    prefetch_for_writing(upcoming + size - 1);
  }
  return shelf->objects[index];
}

void Recycled::operator delete(void* object, std::size_t size) noexcept {
  const std::size_t size_class = class_of(size);
  if (is_for_the_allocator(size_class)) return ::operator delete(object);
  Shelf* const shelf = shelf_for(size_class);
  if (shelf == nullptr) return slabs[size_class].give({&object, 1}, bytes_of(size_class));
  if (shelf->count == 2 * batch) {
    slabs[size_class].give(std::span(shelf->objects).last(batch), bytes_of(size_class));
    shelf->count = batch;
  }
  shelf->objects[shelf->count++] = object;
}

}  // namespace loopyard::detail
