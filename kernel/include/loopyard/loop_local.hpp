#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <loopyard/combine.hpp>
#include <loopyard/event_loop_group.hpp>

namespace loopyard {

/// One value for each loop of a group. A loop reaches its own with no lock, and no two share a cache line.
/// The values are made, and normally destroyed, on the thread that makes and destroys the `LoopLocal`.
template <class T>
class LoopLocal {
 public:
  explicit LoopLocal(EventLoopGroup& group) : LoopLocal(group, [](EventLoop& /*loop*/) { return T(); }) {}

  /// Makes each value with `make(loop)`.
  template <std::invocable<EventLoop&> Make>
  LoopLocal(EventLoopGroup& group, Make make) : group_name_(group.name()) {
    slots_.reserve(group.size());
    for (EventLoop& loop : group) slots_.push_back(std::make_shared<Slot>(loop, make));
  }

  LoopLocal(LoopLocal&&) noexcept = default;
  LoopLocal& operator=(LoopLocal&&) noexcept = default;

  /// The value of the loop that the caller is on. Throws `Error` on any thread but the group's.
  [[nodiscard]] T& get() const {
    const EventLoop* const loop = EventLoop::current();
    const std::size_t index = loop != nullptr ? loop->index() : slots_.size();
    if (index >= slots_.size() || &slots_[index]->loop != loop) {
      throw Error("this LoopLocal has values only on the loops of \"" + group_name_ +
                  "\"; from elsewhere, use collect");
    }
    return slots_[index]->value;
  }
  T& operator*() const { return get(); }
  T* operator->() const { return &get(); }

  [[nodiscard]] std::size_t size() const noexcept { return slots_.size(); }

  /// The value of loop `index`, from any thread, so only for atomics or while that loop cannot touch it.
  /// Throws `std::out_of_range`.
  [[nodiscard]] T& operator[](std::size_t index) const { return slots_.at(index)->value; }

  /// Runs a copy of `visit(value)` on each loop, and gives the results in the loops' order. The values last until it
  /// has run, even if the `LoopLocal` does not. [any thread]
  template <std::invocable<T&> Visit>
  auto collect(const Visit& visit) const {
    std::vector<Future<std::decay_t<std::invoke_result_t<Visit&, T&>>>> results;
    results.reserve(slots_.size());
    for (const auto& slot : slots_) {
      results.push_back(slot->loop.submit([slot, own = visit]() mutable { return own(slot->value); }));
    }
    return when_all(results);
  }

 private:
  /// Two lines, because processors fetch them in pairs.
  struct alignas(128) Slot {
    template <class Make>
    Slot(EventLoop& owner, Make& make) : value(make(owner)), loop(owner) {}

    T value;
    EventLoop& loop;
  };

  std::vector<std::shared_ptr<Slot>> slots_;
  std::string group_name_;
};

}  // namespace loopyard
