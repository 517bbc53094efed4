#include <algorithm>

#include "channel/handler_list.hpp"
#include "support/report.hpp"
#include "support/type_name.hpp"

namespace loopyard {
namespace detail {
namespace {

/// An edit in progress on this thread. One may begin inside another, on another channel.
struct Edit {
  const ChannelCore* channel;
  std::vector<Ref<HandlerNode>> draft;
  Edit* outer;
};

constinit thread_local Edit* current_edit = nullptr;

std::string class_name(const HandlerNode* handler) {
  return handler != nullptr ? type_name(typeid(*handler)) : "the socket";
}

auto position_of(std::vector<Ref<HandlerNode>>& nodes, const HandlerNode& handler) {
  const auto found = std::find_if(nodes.begin(), nodes.end(), [&](const auto& node) { return node.get() == &handler; });
  if (found == nodes.end()) throw Error(fmt::format("{} is not in this pipeline", class_name(&handler)));
  return found;
}

}  // namespace

HandlerNode::~HandlerNode() {
  if (stage_ == Stage::removed && next_node_ != nullptr) next_node_->drop_ref();
}

void HandlerList::require_access() const {
  if (channel_.is_here()) return;
  if (channel_.phase() == ChannelCore::Phase::closed) throw Error("the channel is closed", Errc::channel_closed);
  if (channel_.is_owned())
    throw Error("a registered channel's pipeline is for its loop alone: use Channel::edit_pipeline");
}

HandlerList::Nodes* HandlerList::draft() const noexcept {
  for (Edit* edit = current_edit; edit != nullptr; edit = edit->outer) {
    if (edit->channel == &channel_) return &edit->draft;
  }
  return nullptr;
}

HandlerNode* HandlerList::following(const HandlerNode* handler) const {
  require_access();
  Nodes* const nodes = draft();
  if (nodes == nullptr) return handler == nullptr ? first() : handler->next_node_;
  const auto next = handler == nullptr ? nodes->begin() : position_of(*nodes, *handler) + 1;
  return next == nodes->end() ? nullptr : next->get();
}

HandlerList::Nodes HandlerList::snapshot() const {
  Nodes nodes;
  for (HandlerNode* node = first(); node != nullptr; node = node->next_node_) nodes.emplace_back(node);
  return nodes;
}

void HandlerList::initialize(const PipelineInitializer& initializer) {
  if (!initializer) return;
  const Serving serving(channel_);
  Task changes = [&] { initializer(channel_); };
  edit(changes);
}

void HandlerList::edit(Task& changes) {
  require_access();
  if (draft() != nullptr) return changes();

  Edit edit{&channel_, snapshot(), current_edit};
  current_edit = &edit;
  try {
    changes();
    verify(edit.draft);
  } catch (...) {
    current_edit = edit.outer;
    forget_stale_names();
    throw;
  }
  current_edit = edit.outer;
  commit(edit.draft);
}

void HandlerList::verify(const Nodes& nodes) const {
  constexpr const MessageType& nothing = message_type<Nothing>;
  const HandlerNode* giver = nullptr;
  const HandlerNode* taker = nullptr;
  for (const Ref<HandlerNode>& node : nodes) {
    const HandlerTypes& types = node->message_types();
    const MessageType& given = giver != nullptr ? giver->message_types().gives : channel_.wire_type();
    const MessageType& taken = taker != nullptr ? taker->message_types().takes : channel_.wire_type();
    if (types.reads != nothing && types.reads != given) {
      throw Error(fmt::format("{} reads {}, but {} before it gives {}. Put a decoder between them",
                              class_name(node.get()), types.reads.name, class_name(giver), given.name));
    }
    if (types.writes != nothing && types.writes != taken && (taker != nullptr || !socket_takes(types.writes))) {
      throw Error(
          fmt::format("{} writes {}, but {} before it takes {}. Put an encoder between them, or give the "
                      "handler the type that it really writes, as in Handler<In, Out> or Handler<In, Nothing>",
                      class_name(node.get()), types.writes.name, class_name(taker), taken.name));
    }
    if (types.reads != nothing) giver = node.get();
    if (types.takes != nothing) taker = node.get();
  }
}

void HandlerList::commit(const Nodes& nodes, bool is_tearing_down) noexcept {
  Nodes untold;  // removed, and owed `on_removed`
  HandlerNode* survivor = nullptr;
  for (const Ref<HandlerNode>& node : snapshot()) {
    node->drop_ref();
    if (std::find(nodes.begin(), nodes.end(), node) != nodes.end()) {
      survivor = node.get();
      continue;
    }
    if (std::exchange(node->stage_, Stage::removed) == Stage::added) untold.push_back(node);
    channel_.drop_holds(*node);
    node->reader_ = node->writer_ = nullptr;
    node->reads_from_socket_ = node->writes_to_socket_ = false;
    node->next_node_ = Ref(survivor).release();
  }

  HandlerNode** link = &first();
  for (const Ref<HandlerNode>& node : nodes) {
    node->port_ = &channel_;
    node->takes_writes_ = node->message_types().takes != message_type<Nothing>;
    *std::exchange(link, &node->next_node_) = Ref(node).release();
  }
  *link = nullptr;
  forget_stale_names();
  link_messages();

  if (!channel_.is_here()) return;
  announce_additions();
  for (const Ref<HandlerNode>& node : untold) tell(*node, Event::removed, nullptr);
  // Any of them may be in the middle of a call.
  if (!untold.empty() && !is_tearing_down) channel_.loop().post([kept = std::move(untold)] {});
}

void HandlerList::forget_stale_names() const noexcept {
  Extras* const more = channel_.existing_extras();
  if (more == nullptr || more->handler_names.empty()) return;
  const Nodes nodes = snapshot();
  std::erase_if(more->handler_names, [&](const auto& entry) {
    return std::none_of(nodes.begin(), nodes.end(), [&](const auto& node) { return node.get() == entry.second; });
  });
}

void HandlerList::link_messages() noexcept {
  HandlerNode* giver = nullptr;
  HandlerNode* taker = nullptr;
  for (HandlerNode* node = first(); node != nullptr; node = node->next_node_) {
    const HandlerTypes& types = node->message_types();
    const bool is_added = node->stage_ == Stage::added;
    node->reader_ = nullptr;
    node->reads_from_socket_ = is_added && giver == nullptr && types.reads == channel_.wire_type();
    node->writes_to_socket_ = taker == nullptr && types.writes == message_type<ByteView>;
    const bool can_write =
        taker != nullptr && taker->stage_ == Stage::added && taker->message_types().takes == types.writes;
    node->writer_ = can_write ? taker : nullptr;
    if (types.reads != message_type<Nothing>) {
      if (giver != nullptr && is_added && giver->message_types().gives == types.reads) giver->reader_ = node;
      giver = node;
    }
    if (node->takes_writes_) taker = node;
  }
}

void HandlerList::announce_additions() noexcept {
  // From the start each time, since `on_added` may change the list.
  for (HandlerNode* node = first(); node != nullptr;) {
    if (node->stage_ != Stage::waiting) {
      node = node->next_node_;
      continue;
    }
    announce(*node);
    node = first();
  }
}

void HandlerList::announce(HandlerNode& node) noexcept {
  const Ref<HandlerNode> keep(&node);
  node.stage_ = Stage::added;
  link_messages();
  try {
    const Serving serving(channel_);
    const Running running(node);
    node.receive_event(Event::added, nullptr);
  } catch (...) {
    const Failure failure = Failure::current();
    Nodes rest = snapshot();
    std::erase(rest, keep);
    commit(rest);
    route_event(nullptr, Event::error, &failure);
  }
}

void HandlerList::remove_all() noexcept {
  for (Nodes rest = snapshot(); !rest.empty(); rest = snapshot()) {
    rest.pop_back();
    commit(rest, true);
  }
}

void HandlerList::drop_all() noexcept {
  for (HandlerNode* node = std::exchange(first(), nullptr); node != nullptr;) {
    node->stage_ = Stage::removed;
    std::exchange(node, std::exchange(node->next_node_, nullptr))->drop_ref();
  }
}

}  // namespace detail

using detail::HandlerList;

void Pipeline::edit(Task changes) {
  detail::require_callable(changes, "edit");
  HandlerList(*this).edit(changes);
}

void Pipeline::insert(detail::Ref<AnyHandler> handler, Place place, AnyHandler* neighbour) {
  edit([&] {
    auto& nodes = *HandlerList(*this).draft();
    if (neighbour == nullptr) {
      nodes.insert(place == Place::before ? nodes.end() : nodes.begin(), handler);
    } else if (const auto position = detail::position_of(nodes, *neighbour); place == Place::instead_of) {
      *position = handler;
    } else {
      nodes.insert(place == Place::before ? position : position + 1, handler);
    }
  });
}

void Pipeline::remove(AnyHandler& handler) {
  edit([&] {
    auto& nodes = *HandlerList(*this).draft();
    nodes.erase(detail::position_of(nodes, handler));
  });
}

void Pipeline::set_name(AnyHandler& handler, std::string name) {
  edit([&] {
    const HandlerList list(*this);
    detail::position_of(*list.draft(), handler);
    if (const AnyHandler* holder = find(name); holder != nullptr && holder != &handler) {
      throw Error(fmt::format("the pipeline has a handler named \"{}\" already", name));
    }
    list.channel().extras().handler_names[std::move(name)] = &handler;
  });
}

AnyHandler* Pipeline::find(std::string_view name) const {
  const detail::Extras* const more = HandlerList(*this).channel().existing_extras();
  for (AnyHandler* handler = following(nullptr); more != nullptr && handler != nullptr; handler = following(handler)) {
    const auto named = more->handler_names.find(name);
    if (named != more->handler_names.end() && named->second == handler) return handler;
  }
  return nullptr;
}

std::size_t Pipeline::size() const {
  std::size_t count = 0;
  for (AnyHandler* handler = following(nullptr); handler != nullptr; handler = following(handler)) ++count;
  return count;
}

Channel Pipeline::channel() const noexcept {
  return Channel(detail::Ref<detail::ChannelPort>(&HandlerList(*this).channel()));
}

AnyHandler* Pipeline::following(const AnyHandler* handler) const { return HandlerList(*this).following(handler); }

}  // namespace loopyard
