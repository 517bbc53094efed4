#pragma once

#include <vector>

#include "channel/channel_core.hpp"

namespace loopyard::detail {

/// The workings of a channel's pipeline: a view, made whenever it is needed. [the channel's loop]
///
/// Each handler is linked straight to those that take its messages, so most messages never come here. What does is
/// routed by walking the list: events, messages at its ends, and those of a handler that has been removed.
class HandlerList {
 public:
  explicit HandlerList(ChannelCore& channel) noexcept : channel_(channel) {}
  explicit HandlerList(const Pipeline& pipeline) noexcept
      : channel_(static_cast<ChannelCore&>(const_cast<Pipeline&>(pipeline))) {}

  // Changing it, in pipeline.cpp.

  void initialize(const PipelineInitializer& initializer);
  void edit(Task& changes);

  /// The handlers as they will be when the edit in progress ends. Null if there is none.
  [[nodiscard]] std::vector<Ref<HandlerNode>>* draft() const noexcept;
  [[nodiscard]] HandlerNode* following(const HandlerNode* handler) const;

  /// Calls `on_added` of those that have not had it.
  void announce_additions() noexcept;
  void remove_all() noexcept;

  /// Destroys the handlers without telling them.
  void drop_all() noexcept;

  void require_access() const;
  [[nodiscard]] ChannelCore& channel() const noexcept { return channel_; }

  // Routing, in routing.cpp.

  void read_from_socket(Parcel message) noexcept {
    for (HandlerNode* node = first(); node != nullptr; node = node->next_node_) {
      if (node->reads_from_socket_) return node->receive_read(message);
    }
    route_read(nullptr, channel_.wire_type(), message);
  }

  void route_read(HandlerNode* from, const MessageType& type, Parcel message) noexcept;
  void route_write(HandlerNode* from, const MessageType& type, Parcel message) noexcept;
  void route_event(HandlerNode* from, Event event, const void* payload) noexcept;
  void tell(HandlerNode& node, Event event, const void* payload) noexcept;
  void flush(HandlerNode& node) noexcept {
    if (node.stage_ == Stage::added) tell(node, Event::flush, nullptr);
  }

  /// The nearest handler on the socket's side of `from`, or of the tail, that takes writes.
  [[nodiscard]] HandlerNode* writer_before(const HandlerNode* from) noexcept;
  [[nodiscard]] bool tail_takes(const MessageType& type) noexcept;

  /// Whether the options do, or a handler after `from`. Null is the head.
  [[nodiscard]] bool allows_half_closure(const HandlerNode* from) const noexcept;

 private:
  using Nodes = std::vector<Ref<HandlerNode>>;
  using Stage = HandlerNode::Stage;

  [[nodiscard]] HandlerNode*& first() const noexcept { return static_cast<Pipeline&>(channel_).first_; }
  [[nodiscard]] static const HandlerNode* place_of(const HandlerNode* node) noexcept;
  [[nodiscard]] HandlerNode* after(const HandlerNode* from) const noexcept;
  [[nodiscard]] bool socket_takes(const MessageType& type) const noexcept;
  [[nodiscard]] Nodes snapshot() const;

  void verify(const Nodes& nodes) const;
  void commit(const Nodes& nodes, bool is_tearing_down = false) noexcept;
  void forget_stale_names() const noexcept;
  void link_messages() noexcept;
  void announce(HandlerNode& node) noexcept;
  void reach_tail(Event event, const void* payload) noexcept;
  void fail_write(HandlerNode* culprit, const Failure& failure) noexcept;

  friend class HandlerNode;

  ChannelCore& channel_;
};

}  // namespace loopyard::detail
