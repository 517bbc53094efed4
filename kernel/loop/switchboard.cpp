#include "loop/switchboard.hpp"

#include <cassert>

#include "loop/loop.hpp"
#include "support/report.hpp"

namespace loopyard::detail {
namespace {

/// Sockets between two transports at once. It bounds how long a hand-over holds up one turn.
constexpr std::size_t hand_over_batch = 128;

}  // namespace

Errno Switchboard::attach(Socket& socket) {
  Errno error = adopt(socket, active_);
  // The old transport may take it only while this loop can still make the hand-over fail, or has done so.
  const bool can_go_back = !insist_ && (switched_ || refusal_ != 0) && standby().transport;
  if (error != 0 && can_go_back && adopt(socket, active_ ^ 1) == 0) {
    refusal_ = std::exchange(error, 0);
  }
  return error;
}

Errno Switchboard::adopt(Socket& socket, std::uint8_t lane) {
  if (free_slots_.empty()) {
    free_slots_.push_back(static_cast<std::uint32_t>(slots_.size()));
    slots_.push_back(nullptr);
  }
  const SocketId id{free_slots_.back(), ++last_generation_};
  if (const Errno error = lanes_[lane].transport->adopt(id, socket.descriptor_, socket.role_)) return error;
  free_slots_.pop_back();
  slots_[id.slot] = &socket;
  socket.id_ = id;
  socket.lane_ = lane;
  socket.link_ = Socket::Link::attached;
  ++lanes_[lane].sockets;
  if (socket.role_ == SocketRole::watched) ++watched_;
  return 0;
}

void Switchboard::free_slot(std::uint32_t slot) noexcept {
  slots_[slot] = nullptr;
  free_slots_.push_back(slot);
  if (slot < costs_.size()) costs_[slot] = {};
}

void Switchboard::detach(Socket& socket) noexcept {
  assert(!socket.is_detached());
  const Socket::Link link = std::exchange(socket.link_, Socket::Link::leaving);
  if (link == Socket::Link::attached) transport_of(socket).release(socket.id_);
  if (link == Socket::Link::changing_transport) --changing_;
}

void Switchboard::on_released(SocketId id) noexcept {
  Socket* const socket = find(id);
  if (socket == nullptr) return;
  loop_.note_io();
  free_slot(id.slot);
  --lanes_[socket->lane_].sockets;
  if (socket->role_ == SocketRole::watched) --watched_;
  socket->deferred_ = false;
  if (std::exchange(socket->link_, Socket::Link::detached) == Socket::Link::leaving) return socket->on_detached(0);

  --changing_;
  if (const Errno error = attach(*socket)) return socket->on_detached(error);
  socket->on_handed_over();
}

void Switchboard::prepare(std::shared_ptr<TransportProvider> provider) {
  Lane& lane = lanes_[active_ ^ 1];
  assert(!lane.transport && refusal_ == 0);
  Reason reason;
  lane.transport.reset(provider->create({*this, loop_}, reason));
  if (!lane.transport) throw Error(std::string(reason.view()));
  lane.provider = std::move(provider);
}

void Switchboard::switch_lanes(Promise<void> switched, bool insist) {
  active_ ^= 1;
  switched_ = std::move(switched);
  insist_ = insist;
  next_to_release_ = 0;
  refusal_ = 0;
}

void Switchboard::continue_hand_over() noexcept {
  for (; refusal_ == 0 && changing_ < hand_over_batch && next_to_release_ < slots_.size(); ++next_to_release_) {
    Socket* const socket = slots_[next_to_release_];
    if (socket == nullptr || socket->lane_ == active_ || !socket->is_attached()) continue;
    socket->link_ = Socket::Link::changing_transport;
    ++changing_;
    transport_of(*socket).release(socket->id_);
  }
  if (changing_ != 0 || (refusal_ == 0 && standby().sockets != 0)) return;

  const Promise<void> switched = *std::exchange(switched_, std::nullopt);
  if (refusal_ == 0) {
    switched.try_success();
  } else {
    const std::error_code code = errno_code(refusal_);
    switched.try_failure(
        Error(fmt::format("the new transport would not adopt a socket of {}: {}", loop_.name(), code.message()), code));
  }
}

Errno Switchboard::run(Duration max_wait) noexcept {
  if (switched_) continue_hand_over();
  // Whatever is wrong with the transport on its way out no longer matters.
  if (standby().sockets != 0) static_cast<void>(standby().transport->run(Duration::zero()));
  return has_transport() ? transport().run(max_wait) : 0;
}

void Switchboard::retire_all() noexcept {
  assert(size() == 0);
  for (Lane& lane : lanes_) lane.clear();
  if (switched_) std::exchange(switched_, std::nullopt)->try_success();
  slots_ = {};
  free_slots_ = {};
}

void Switchboard::run_deferred() noexcept {
  // Those that ask again meanwhile wait for the next phase, so that none can starve the loop.
  running_deferred_.swap(deferred_);
  for (const SocketId id : running_deferred_) {
    if (Socket* socket = find(id)) {
      socket->deferred_ = false;
      socket->on_deferred();
    }
  }
  running_deferred_.clear();
}

Duration Switchboard::sampled_cost(const Socket& socket) const noexcept {
  return socket.id_.slot < costs_.size() ? costs_[socket.id_.slot] : Duration::zero();
}

Socket* Switchboard::find(SocketId id) const noexcept {
  Socket* const socket = id.slot < slots_.size() ? slots_[id.slot] : nullptr;
  return socket != nullptr && socket->id_ == id ? socket : nullptr;
}

template <class Event>
void Switchboard::deliver(SocketId id, Event event) noexcept {
  Socket* const socket = find(id);
  if (socket == nullptr) return;
  loop_.note_io();
  if (id.slot >= costs_.size()) [[likely]] {
    return event(*socket);
  }
  const TimePoint start = loop_.now();
  event(*socket);
  if (id.slot < costs_.size()) costs_[id.slot] += loop_.now() - start;
}

void Switchboard::on_data(SocketId id, ByteView data) noexcept {
  loop_.count_read(data.size());
  deliver(id, [&](Socket& socket) { socket.on_data(data); });
}
void Switchboard::on_datagram(SocketId id, const Datagram& datagram) noexcept {
  loop_.count_read(datagram.data.size());
  deliver(id, [&](Socket& socket) { socket.on_datagram(datagram); });
}
void Switchboard::on_read_complete(SocketId id) noexcept {
  deliver(id, [](Socket& socket) { socket.on_read_complete(); });
}
void Switchboard::on_input_end(SocketId id, Errno error) noexcept {
  deliver(id, [&](Socket& socket) { socket.on_input_end(error); });
}
void Switchboard::on_accepted(SocketId listener, Descriptor socket, const Address& peer) noexcept {
  deliver(listener, [&](Socket& target) { target.on_accepted(socket, peer); });
}
void Switchboard::on_read_error(SocketId id, Errno error) noexcept {
  deliver(id, [&](Socket& socket) { socket.on_read_error(error); });
}
void Switchboard::on_connected(SocketId id, Errno error) noexcept {
  deliver(id, [&](Socket& socket) { socket.on_connected(error); });
}
void Switchboard::on_sent(SocketId id, std::size_t count, Errno error) noexcept {
  deliver(id, [&](Socket& socket) { socket.on_sent(count, error); });
}
void Switchboard::on_ready(SocketId id, Readiness ready) noexcept {
  deliver(id, [&](Socket& socket) { socket.on_ready(ready); });
}

}  // namespace loopyard::detail
