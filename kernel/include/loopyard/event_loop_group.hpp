#pragma once

#include <cstddef>
#include <span>
#include <string>

#include <loopyard/event_loop.hpp>
#include <loopyard/loop_policies.hpp>
#include <loopyard/plugin_choice.hpp>

namespace loopyard {

/// A fixed number of loops, and the chooser that shares work among them. It lives as long as its engine. [any thread]
class EventLoopGroup : public EventExecutor {
 public:
  class iterator {
   public:
    using value_type = EventLoop;
    using difference_type = std::ptrdiff_t;

    iterator() noexcept = default;
    explicit iterator(EventLoop* const* at) noexcept : at_(at) {}
    EventLoop& operator*() const noexcept { return **at_; }
    EventLoop* operator->() const noexcept { return *at_; }
    iterator& operator++() noexcept { return *this = iterator(at_ + 1); }
    iterator operator++(int) noexcept { return iterator(at_++); }
    friend bool operator==(iterator, iterator) = default;

   private:
    EventLoop* const* at_ = nullptr;
  };

  [[nodiscard]] virtual const std::string& name() const noexcept = 0;

  [[nodiscard]] std::size_t size() const noexcept { return loops().size(); }
  [[nodiscard]] iterator begin() const noexcept { return iterator(loops().data()); }
  [[nodiscard]] iterator end() const noexcept { return iterator(loops().data() + size()); }

  /// Throws `std::out_of_range`.
  [[nodiscard]] EventLoop& operator[](std::size_t index) const;

  /// What is running now. A chooser from a factory is called `custom`.
  [[nodiscard]] virtual std::string transport_name() const = 0;
  [[nodiscard]] virtual std::string chooser_name() const = 0;
  [[nodiscard]] virtual Capabilities capabilities() const = 0;

  /// Hands every socket to another transport while they carry on. If the future fails, the old one is still serving.
  /// A plugin whose file has changed is loaded afresh, so naming the running transport reloads it.
  virtual Future<void> swap_transport(TransportChoice choice) = 0;

  /// The same hand-over, into fresh instances of the running transport.
  virtual Future<void> rebuild_selectors() = 0;

  /// Channels stay where they are. If the future fails, the old chooser is still choosing.
  virtual Future<void> swap_chooser(PluginChoice choice) = 0;

  virtual void set_select_strategy(SelectStrategy strategy) = 0;

 protected:
  [[nodiscard]] virtual std::span<EventLoop* const> loops() const noexcept = 0;
};

}  // namespace loopyard
