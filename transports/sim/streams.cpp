#include "streams.hpp"

#include <algorithm>
#include <cerrno>
#include <utility>

namespace loopyard::sim {

namespace {

constexpr int largest_backlog = 4096;

std::size_t room_in(const Socket& socket, SocketOption buffer, const ByteQueue& queue) {
  const std::size_t capacity = socket.option_value(buffer);
  return capacity - std::min(capacity, queue.size());
}

void tell(const Side& side) {
  if (side->socket != nullptr) side->socket->changed();
}

}  // namespace

Errno Streams::listen(Socket& socket, int backlog) {
  if (socket.is_datagram) return EOPNOTSUPP;
  if (const Errno error = network_.ports.bind_if_unbound(socket, socket.local)) return error;
  if (!socket.is_bound || socket.side) return EINVAL;
  socket.backlog_limit = static_cast<std::size_t>(backlog <= 0 ? largest_backlog : std::min(backlog, largest_backlog));
  return 0;
}

Socket& Streams::accept(Socket& listener) {
  Socket& accepted = *listener.backlog.front();
  listener.backlog.pop_front();
  for (std::size_t held = listener.held_connects.size(); held > 0 && listener.backlog.size() < listener.backlog_limit;
       --held) {
    const Side client = std::move(listener.held_connects.front());
    listener.held_connects.pop_front();
    transmit(client);
  }
  return accepted;
}

void Streams::connect(Socket& socket, const Address& peer) {
  if (socket.side) return;
  const Address to = destination(peer);
  Errno error = peer.family == socket.family ? 0 : EAFNOSUPPORT;
  if (error == 0 && !to.is_ip() && !network_.ports.has_file(to)) error = ENOENT;
  if (error == 0) error = network_.ports.bind_if_unbound(socket, on_a_host({.family = to.family}, to.family));

  const Side& side = socket.side = {std::make_shared<Connection>()};
  side->socket = &socket;
  side->address = on_a_host(socket.local, to.family);
  side.other()->address = to;
  if (error == 0) return post(side, Kind::connect);
  side->connected = error;
  suffer_reset(side);
}

std::size_t Streams::room_to_send(const Socket& socket) {
  return room_in(socket, SocketOption::send_buffer_bytes, socket.side->output);
}

SendResult Streams::send(Socket& socket, std::span<const ByteView> pieces) {
  const Side& side = socket.side;
  if (!side) return {.error = ENOTCONN};
  const NetworkFaults& faults = network_.wire.faults;
  if (side->send_error == 0 && side->address.is_ip() && network_.scheduler.happens(faults.resets)) {
    reset_both_ends(side);
  }
  if (side->send_error != 0) return {.error = std::exchange(side->send_error, EPIPE)};

  std::size_t offered = 0;
  for (const ByteView piece : pieces) offered += piece.size();
  const std::size_t count = network_.wire.shortened(std::min(offered, room_to_send(socket)), faults.short_writes);
  std::size_t left = count;
  for (const ByteView piece : pieces) {
    side->output.push(piece.first(left));
    left -= std::min(left, piece.size());
  }
  network_.scheduler.trace("send on socket", socket.descriptor, count);
  if (count != 0) post(side, Kind::data, count);
  return {.count = count};
}

std::size_t Streams::receive(Socket& socket, std::span<std::byte> buffer) {
  ByteQueue& input = socket.side->input;
  const std::size_t count =
      network_.wire.shortened(std::min(input.size(), buffer.size()), network_.wire.faults.short_reads);
  std::ranges::copy(input.view().first(count), buffer.begin());
  input.pop(count);
  network_.scheduler.trace("read on socket", socket.descriptor, count);
  transmit(socket.side.other());
  return count;
}

Errno Streams::shutdown_output(Socket& socket) {
  const Side& side = socket.side;
  if (!side || side->connected != 0 || side->is_reset) return ENOTCONN;
  if (std::exchange(side->send_error, EPIPE) == 0) post(side, Kind::fin);
  return 0;
}

void Streams::close(Socket& socket, Closing how) {
  for (Socket* waiting : std::exchange(socket.backlog, {})) network_.close(*waiting, Closing::reset);
  for (const Side& client : std::exchange(socket.held_connects, {})) transmit(client);
  const Side& side = socket.side;
  if (!side) return;
  side->socket = nullptr;
  if (how == Closing::reset || side->input.size() != 0 || !side->connected) {
    send_reset(side);
  } else {
    shutdown_output(socket);
  }
}

void Streams::post(const Side& from, Kind kind, std::size_t size) {
  const TimePoint due = network_.wire.arrival(from.other()->address);
  std::list<Segment>& segments = from->segments;
  if (kind == Kind::data && !segments.empty() && segments.back().kind == kind &&
      due <= std::max(segments.back().due, network_.now())) {
    segments.back().size += size;
  } else {
    segments.push_back({kind, due, size});
  }
  transmit(from);
}

void Streams::transmit(const Side& from) {
  while (!from->segments.empty() && !from->awaits_arrival) {
    Segment segment = from->segments.front();
    const bool is_early = segment.due > network_.now();
    if (is_early || network_.wire.is_cut(from->address, from.other()->address)) {
      from->awaits_arrival = true;
      const auto again = [streams = *this, from]() mutable {
        from->awaits_arrival = false;
        streams.transmit(from);
      };
      return is_early ? network_.scheduler.at(segment.due, again) : network_.wire.when_healed(again);
    }
    // With no latency the answer comes within this call, and may empty the list.
    from->segments.pop_front();
    if (!arrive(from, segment)) return from->segments.push_front(segment);
  }
}

bool Streams::arrive(const Side& from, Segment& segment) {
  const Side to = from.other();
  switch (segment.kind) {
    case Kind::connect:
      return arrive_connect(from);
    case Kind::data:
      return arrive_data(from, segment);
    case Kind::accept:
      to->connected = to->connected.value_or(0);
      break;
    case Kind::fin:
      to->input_end = to->input_end.value_or(0);
      break;
    case Kind::reset:
      suffer_reset(to);
      break;
  }
  tell(to);
  return true;
}

bool Streams::arrive_connect(const Side& from) {
  const Side to = from.other();
  const std::vector<Socket*> listeners = network_.ports.receivers(/*datagram=*/false, from->address, to->address);
  if (listeners.empty() || (to->address.is_ip() && network_.scheduler.happens(network_.wire.faults.refused_connects))) {
    send_reset(to);
    return true;
  }
  Socket& listener = *listeners[network_.scheduler.below(listeners.size())];
  if (listener.backlog.size() >= listener.backlog_limit) {
    listener.held_connects.push_back(from);
    return false;
  }
  Socket& accepted = network_.open(listener.family, /*datagram=*/false);
  accepted.options = listener.options;
  accepted.side = to;
  to->socket = &accepted;
  to->connected = 0;
  listener.backlog.push_back(&accepted);
  listener.changed();
  post(to, Kind::accept);
  return true;
}

bool Streams::arrive_data(const Side& from, Segment& segment) {
  const Side to = from.other();
  if (to->socket == nullptr || to->is_reset) {
    from->output.pop(segment.size);
    send_reset(to);
    tell(from);
    return true;
  }
  const std::size_t count = std::min(segment.size, room_in(*to->socket, SocketOption::receive_buffer_bytes, to->input));
  to->input.push(from->output.view().first(count));
  from->output.pop(count);
  segment.size -= count;
  tell(from);
  tell(to);
  return segment.size == 0;
}

void Streams::send_reset(const Side& from) {
  if (from->is_reset) return;
  // A client hears that it was accepted before it hears of the reset.
  const bool accepting = !from->segments.empty() && from->segments.front().kind == Kind::accept;
  std::list<Segment> kept(from->segments.begin(), std::next(from->segments.begin(), accepting ? 1 : 0));
  suffer_reset(from);
  from->segments = std::move(kept);
  post(from, Kind::reset);
}

void Streams::suffer_reset(const Side& side) {
  if (std::exchange(side->is_reset, true)) return;
  if (side->socket != nullptr) network_.scheduler.trace("reset of socket", side->socket->descriptor);
  side->segments.clear();
  side->output = {};
  side->connected = side->connected.value_or(ECONNREFUSED);
  if (side->send_error == 0) side->send_error = side->input_end ? EPIPE : ECONNRESET;
  side->input_end = side->input_end.value_or(ECONNRESET);
  tell(side);
}

void Streams::reset_both_ends(const Side& side) {
  suffer_reset(side);
  suffer_reset(side.other());
}

}  // namespace loopyard::sim
