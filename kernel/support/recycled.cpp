#include <algorithm>
#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <span>

#include <loopyard/detail/prefetch.hpp>
#include <loopyard/detail/recycled.hpp>

#include "support/spin_lock.hpp"

// The address sanitizer defines this. It must see each object freed.
extern "C" [[gnu::weak]] void __asan_init();  // NOLINT(readability-identifier-naming)

namespace loopyard::detail {
namespace {

// Sizes are rounded up as glibc would round them anyway: to 8 more than a multiple of 16.
constexpr std::size_t class_count = 32;
constexpr std::size_t class_of(std::size_t size) { return (size + 7) / 16; }
constexpr std::size_t bytes_of(std::size_t size_class) { return size_class * 16 + 8; }

constexpr std::size_t batch = 32;

/// The spare objects of one size that no thread holds.
class alignas(64) Depot {
 public:
  bool take(std::span<void*, batch> objects) noexcept {
    if (count_.load(std::memory_order_relaxed) == 0) return false;
    const std::lock_guard lock(lock_);
    const std::size_t count = count_.load(std::memory_order_relaxed);
    if (count == 0) return false;
    std::copy_n(&objects_[count - batch], batch, objects.begin());
    count_.store(count - batch, std::memory_order_relaxed);
    return true;
  }

  bool give(std::span<void*, batch> objects) noexcept {
    if (count_.load(std::memory_order_relaxed) == objects_.size()) return false;
    const std::lock_guard lock(lock_);
    const std::size_t count = count_.load(std::memory_order_relaxed);
    if (count == objects_.size()) return false;
    std::copy(objects.begin(), objects.end(), &objects_[count]);
    count_.store(count + batch, std::memory_order_relaxed);
    return true;
  }

 private:
  SpinLock lock_;
  std::atomic<std::size_t> count_{0};
  std::array<void*, 2048> objects_{};  // about what a producer makes while a sleeping loop wakes
};

struct Shelf {
  std::size_t count = 0;
  std::array<void*, 2 * batch> objects;
};

using Shelves = std::array<Shelf, class_count>;

constinit std::array<Depot, class_count> depots;
[[gnu::tls_model("initial-exec")]] constinit thread_local Shelves* shelves = nullptr;
constinit thread_local bool is_exiting = false;

struct ShelvesOwner {
  ~ShelvesOwner() {
    for (const Shelf& shelf : *owned) {
      for (void* object : std::span(shelf.objects).first(shelf.count)) ::operator delete(object);
    }
    shelves = nullptr;
    is_exiting = true;
  }

  const std::unique_ptr<Shelves> owned = std::make_unique<Shelves>();
};

[[gnu::noinline]] Shelves* open_shelves() {
  if (is_exiting || __asan_init != nullptr) return nullptr;
  thread_local const ShelvesOwner owner;
  return shelves = owner.owned.get();
}

Shelf* shelf_for(std::size_t size_class) {
  Shelves* const own = shelves != nullptr ? shelves : open_shelves();
  return own != nullptr && size_class < class_count ? &(*own)[size_class] : nullptr;
}

}  // namespace

void* Recycled::operator new(std::size_t size) {
  const std::size_t size_class = class_of(size);
  Shelf* const shelf = shelf_for(size_class);
  if (shelf != nullptr && shelf->count == 0 && depots[size_class].take(std::span(shelf->objects).first<batch>())) {
    shelf->count = batch;
  }
  if (shelf == nullptr || shelf->count == 0) return ::operator new(bytes_of(size_class));

  // Another core probably had them last.
  constexpr std::size_t lead = 4;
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
  Shelf* const shelf = shelf_for(size_class);
  if (shelf != nullptr && shelf->count == 2 * batch &&
      depots[size_class].give(std::span(shelf->objects).last<batch>())) {
    shelf->count = batch;
  }
  if (shelf == nullptr || shelf->count == 2 * batch) return ::operator delete(object);
  shelf->objects[shelf->count++] = object;
}

}  // namespace loopyard::detail
