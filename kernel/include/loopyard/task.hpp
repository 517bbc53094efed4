#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <new>
#include <type_traits>
#include <utility>

#include <loopyard/detail/activity.hpp>
#include <loopyard/detail/recycled.hpp>
#include <loopyard/detail/ref.hpp>
#include <loopyard/detail/task_kind.hpp>

namespace loopyard {

namespace detail {
class Mailbox;
class OwnQueue;
class SlotQueue;

/// True of a null function pointer, an empty `std::function` and an empty `Task`.
template <class Callable>
[[nodiscard]] bool is_empty_callable(const Callable& callable) noexcept {
  if constexpr (std::is_pointer_v<Callable> || requires { callable.operator bool(); }) {
    return !callable;
  } else {
    return false;
  }
}
}  // namespace detail

/// Owns any callable that takes nothing, move-only ones too. Up to `inline_bytes` of captures need no allocation.
class Task {
 public:
  static constexpr std::size_t inline_bytes = 48;

  Task() noexcept {}  // NOLINT(modernize-use-equals-default): `Task{}` would then zero the storage

  template <class Callable, class Stored = std::decay_t<Callable>>
    requires(!std::same_as<Stored, Task> && std::invocable<Stored&>)
  Task(Callable&& callable, Site site = Site::here()) {
    if (detail::is_empty_callable(callable)) return;
    if constexpr (fits<Stored>) {
      store<Stored>(kind_of<Stored>.at(site), std::forward<Callable>(callable));
    } else {
      const detail::TaskKind& kind = kind_of<Boxed<Stored>>.at(site);
      store<Boxed<Stored>>(kind, new typename Boxed<Stored>::Box{{}, std::forward<Callable>(callable)});
    }
  }

  Task(Task&& other) noexcept { take(other); }
  Task& operator=(Task&& other) noexcept {
    if (this != &other) {
      reset();
      take(other);
    }
    return *this;
  }
  ~Task() { reset(); }

  explicit operator bool() const noexcept { return tagged_ != 0; }
  void operator()() {
    const detail::Running running(kind()->site());
    kind()->call(storage_);
  }

 private:
  friend class detail::Mailbox;
  friend class detail::OwnQueue;
  friend class detail::SlotQueue;

  template <class Stored>
  static constexpr bool fits = sizeof(Stored) <= inline_bytes && alignof(Stored) <= alignof(void*) &&
                               std::is_nothrow_move_constructible_v<Stored>;

  template <class Stored>
  struct Boxed {
    struct Box : detail::Recycled {
      Stored callable;
    };

    explicit Boxed(Box* owned) noexcept : box(owned) {}
    Boxed(Boxed&& other) noexcept : box(std::exchange(other.box, nullptr)) {}
    ~Boxed() { delete box; }
    void operator()() const { static_cast<void>(std::invoke(box->callable)); }
    void warm_up(detail::WarmUp stage) const noexcept {
      if (stage == detail::WarmUp::near) return;
      for (std::size_t offset = 0; offset < std::min<std::size_t>(sizeof(Box) + 63, 512); offset += 64) {
        __builtin_prefetch(reinterpret_cast<const char*>(reinterpret_cast<std::uintptr_t>(box) + offset));
      }
    }

    Box* box;
  };

  template <class Stored>
  static constexpr decltype(detail::TaskOperations::warm_up) warm_up_of() {
    if constexpr (requires(const Stored& stored) { stored.warm_up(detail::WarmUp::far); }) {
      return [](const void* self, detail::WarmUp stage) noexcept { static_cast<const Stored*>(self)->warm_up(stage); };
    } else {
      return nullptr;
    }
  }

  template <class Stored>
  static constinit inline detail::TaskKind kind_of{
      {[](void* self) { static_cast<void>(std::invoke(*static_cast<Stored*>(self))); },
       [](void* from, void* to) noexcept {
         new (to) Stored(std::move(*static_cast<Stored*>(from)));
         static_cast<Stored*>(from)->~Stored();
       },
       std::is_trivially_destructible_v<Stored> ? nullptr
                                                : +[](void* self) noexcept { static_cast<Stored*>(self)->~Stored(); },
       warm_up_of<Stored>()}};

  template <class Stored, class Argument>
  void store(const detail::TaskKind& kind, Argument&& argument) {
    new (storage_) Stored(std::forward<Argument>(argument));
    constexpr bool is_one_word = std::is_trivially_copyable_v<Stored> && sizeof(Stored) == sizeof(void*);
    tagged_ = reinterpret_cast<std::uintptr_t>(&kind) + (is_one_word ? one_word_tag : 0);
  }

  [[nodiscard]] const detail::TaskKind* kind() const noexcept {
    return reinterpret_cast<const detail::TaskKind*>(tagged_ & ~(essential_tag | one_word_tag | timed_tag));
  }

  void take(Task& other) noexcept {
    take_and_abandon(other);
    other.tagged_ = 0;
  }

  /// Leaves `other` as raw memory.
  void take_and_abandon(Task& other) noexcept {
    tagged_ = other.tagged_;
    if ((tagged_ & one_word_tag) != 0) {
      std::memcpy(storage_, other.storage_, sizeof(void*));
    } else if (tagged_ != 0) {
      kind()->relocate(other.storage_, storage_);
    }
  }

  void reset() noexcept {
    if (tagged_ == 0) return;
    const auto destroy = kind()->destroy;
    tagged_ = 0;
    if (destroy != nullptr) destroy(storage_);
  }

  /// Marks the engine's own tasks, which no bound refuses and `shutdown_now` does not take away.
  static constexpr std::uintptr_t essential_tag = 1;

  /// Marks the commonest callable, one pointer, which moves without a call.
  static constexpr std::uintptr_t one_word_tag = 2;

  /// Marks the one task whose wait in the queue is being timed.
  static constexpr std::uintptr_t timed_tag = 4;

  std::uintptr_t tagged_ = 0;  // the address of its kind
  alignas(void*) std::byte storage_[inline_bytes];
};

/// Anything that runs tasks. Programs implement it to have listeners run on threads of their own.
class Executor {
 public:
  virtual ~Executor() = default;

  /// Runs `task` later, or throws `RejectedExecution`. [any thread]
  virtual void execute(Task task) = 0;

  /// For the library's own executors: what to hold so that this one stays valid.
  [[nodiscard]] virtual const detail::RefCounted* lifetime() const noexcept { return nullptr; }
};

namespace detail {

/// An executor that is needed later. A loop or a channel stays valid for that long; a program's own must by itself.
struct KeptExecutor {
  explicit KeptExecutor(Executor& kept) noexcept : executor(&kept), lifetime(kept.lifetime()) {}

  Executor* executor;
  Ref<const RefCounted> lifetime;
};

}  // namespace detail

}  // namespace loopyard
