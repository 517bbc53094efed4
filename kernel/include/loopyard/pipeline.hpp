#pragma once

#include <any>
#include <concepts>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

#include <loopyard/detail/handler_node.hpp>
#include <loopyard/task.hpp>

namespace loopyard {

class Channel;

/// Any handler, whatever its message types.
using AnyHandler = detail::HandlerNode;

/// A channel's handlers, from the head at the socket to the tail. Reads go towards the tail, writes towards the head.
/// It owns them. A change that leaves neighbours with different message types throws `Error`, and is not made.
/// [the channel's loop, or any one thread before registration; from elsewhere use `Channel::edit_pipeline`]
class Pipeline {
 public:
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;

  template <std::derived_from<AnyHandler> H, class... Arguments>
  H& emplace_back(Arguments&&... arguments) {
    return emplace<H>(Place::before, nullptr, std::forward<Arguments>(arguments)...);
  }

  template <std::derived_from<AnyHandler> H, class... Arguments>
  H& emplace_front(Arguments&&... arguments) {
    return emplace<H>(Place::after, nullptr, std::forward<Arguments>(arguments)...);
  }

  template <std::derived_from<AnyHandler> H, class... Arguments>
  H& emplace_before(AnyHandler& neighbour, Arguments&&... arguments) {
    return emplace<H>(Place::before, &neighbour, std::forward<Arguments>(arguments)...);
  }

  template <std::derived_from<AnyHandler> H, class... Arguments>
  H& emplace_after(AnyHandler& neighbour, Arguments&&... arguments) {
    return emplace<H>(Place::after, &neighbour, std::forward<Arguments>(arguments)...);
  }

  /// Adds the new handler, then removes `old`, so that what `old` still passes on reaches the new one.
  template <std::derived_from<AnyHandler> H, class... Arguments>
  H& replace(AnyHandler& old, Arguments&&... arguments) {
    return emplace<H>(Place::instead_of, &old, std::forward<Arguments>(arguments)...);
  }

  /// A handler may remove itself: it is destroyed in a later task.
  void remove(AnyHandler& handler);

  /// Makes several changes as one. Types are checked, and handlers told, only when `changes` returns.
  /// If it throws or the types disagree, the pipeline is as it was.
  void edit(Task changes);

  /// The first handler of type `H`, or null.
  template <class H>
  [[nodiscard]] H* find() const {
    for (AnyHandler* handler = following(nullptr); handler != nullptr; handler = following(handler)) {
      if (auto* found = dynamic_cast<H*>(handler)) return found;
    }
    return nullptr;
  }

  /// Throws `Error` if another handler has that name.
  void set_name(AnyHandler& handler, std::string name);
  [[nodiscard]] AnyHandler* find(std::string_view name) const;

  [[nodiscard]] std::size_t size() const;
  [[nodiscard]] Channel channel() const noexcept;

 protected:
  Pipeline() noexcept = default;
  ~Pipeline() = default;

 private:
  friend class detail::HandlerList;

  enum class Place : std::uint8_t { before, after, instead_of };

  template <class H, class... Arguments>
  H& emplace(Place place, AnyHandler* neighbour, Arguments&&... arguments) {
    H* handler = new H(std::forward<Arguments>(arguments)...);
    insert(detail::Ref<AnyHandler>::adopt(handler), place, neighbour);
    return *handler;
  }

  void insert(detail::Ref<AnyHandler> handler, Place place, AnyHandler* neighbour);
  [[nodiscard]] AnyHandler* following(const AnyHandler* handler) const;

  AnyHandler* first_ = nullptr;
};

}  // namespace loopyard
