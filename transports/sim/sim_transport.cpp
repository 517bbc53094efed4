#include "sim_transport.hpp"

#include <utility>

namespace loopyard::sim {

namespace {

constexpr std::size_t sockets_in_a_run = 256;
constexpr int reads_in_a_burst = 16;
constexpr int messages_in_a_burst = 64;

}  // namespace

bool SimTransport::Entry::has_connected() const {
  return connecting && (socket->is_datagram || socket->side->connected.has_value());
}

bool SimTransport::Entry::has_sent() const {
  return sending && (socket->side->send_error != 0 || Streams::room_to_send(*socket) != 0);
}

bool SimTransport::Entry::has_input() const {
  if (!reading) return false;
  if (socket->side) return socket->side->input.size() != 0 || socket->side->input_end.has_value();
  return !socket->backlog.empty() || !socket->datagrams.empty() || socket->read_error != 0;
}

SimTransport::~SimTransport() { network_.scheduler.count_news(loop_, -static_cast<int>(listed_.size())); }

Errno SimTransport::adopt(SocketId id, Descriptor descriptor, SocketRole role) noexcept {
  return with(descriptor, [&](Socket& socket) {
    if (role == SocketRole::watched) return EOPNOTSUPP;
    if (socket.watcher != nullptr) return EEXIST;
    if (id.slot >= entries_.size()) entries_.resize(id.slot + 1);
    entries_[id.slot] = {.id = id, .socket = &socket};
    socket.watcher = this;
    socket.slot = id.slot;
    return 0;
  });
}

void SimTransport::release(SocketId id) noexcept {
  Entry& entry = entries_[id.slot];
  entry.connecting = entry.reading = entry.sending = false;
  entry.releasing = true;
  notice(*entry.socket);
}

void SimTransport::connect(SocketId id, const Address& peer) noexcept {
  Entry& entry = entries_[id.slot];
  if (entry.socket->is_datagram) {
    entry.datagram_connect = datagrams_.connect(*entry.socket, peer);
  } else {
    streams_.connect(*entry.socket, peer);
  }
  entry.connecting = true;
  notice(*entry.socket);
}

void SimTransport::set_reading(SocketId id, bool reading) noexcept {
  Entry& entry = entries_[id.slot];
  entry.reading = reading;
  notice(*entry.socket);
}

SendResult SimTransport::try_send(SocketId id, std::span<const ByteView> pieces) noexcept {
  return streams_.send(*entries_[id.slot].socket, pieces);
}

SendResult SimTransport::send(SocketId id, std::span<const ByteView> pieces) noexcept {
  SendResult result = try_send(id, pieces);
  std::size_t offered = 0;
  for (const ByteView piece : pieces) offered += piece.size();
  Entry& entry = entries_[id.slot];
  entry.sending = result.in_flight = result.error == 0 && result.count < offered;
  notice(*entry.socket);
  return result;
}

SendResult SimTransport::send_datagrams(SocketId id, std::span<const Datagram> datagrams) noexcept {
  SendResult result;
  for (const Datagram& datagram : datagrams) {
    result.error = datagrams_.send(*entries_[id.slot].socket, datagram);
    if (result.error != 0) break;
    ++result.count;
  }
  return result;
}

void SimTransport::notice(const Socket& socket) {
  Entry& entry = entries_[socket.slot];
  if (entry.listed || !(entry.releasing || entry.has_connected() || entry.has_sent() || entry.has_input())) return;
  entry.listed = true;
  listed_.push_back(socket.slot);
  network_.scheduler.count_news(loop_, +1);
}

Errno SimTransport::run(Duration /*max_wait*/) noexcept {
  // Those that have waited longest, in an order that the seed picks.
  for (std::size_t left = std::min(listed_.size(), sockets_in_a_run); left > 0; --left) {
    std::swap(listed_.front(), listed_[network_.scheduler.below(left)]);
    Entry& entry = entries_[listed_.front()];
    listed_.pop_front();
    network_.scheduler.count_news(loop_, -1);
    report(entry);
    if (entry.releasing) {
      entry.socket->watcher = nullptr;
      events_.on_released(std::exchange(entry, {}).id);
    } else {
      entry.listed = false;
      notice(*entry.socket);
    }
  }
  return 0;
}

void SimTransport::report(Entry& entry) {
  Socket& socket = *entry.socket;
  if (entry.has_connected()) {
    entry.connecting = false;
    const Errno outcome = socket.is_datagram ? entry.datagram_connect : *socket.side->connected;
    network_.scheduler.trace(outcome == 0 ? "connect of socket" : "failed connect of socket", socket.descriptor);
    events_.on_connected(entry.id, outcome);
  }
  if (entry.has_sent()) {
    entry.sending = false;
    events_.on_sent(entry.id, 0, 0);  // the next send meets the error, if there is one
  }
  if (socket.is_datagram) return report_datagrams(entry);
  return socket.side ? report_bytes(entry) : report_connections(entry);
}

void SimTransport::report_connections(Entry& entry) {
  for (int count = 0; count < messages_in_a_burst && entry.has_input(); ++count) {
    const Socket& accepted = streams_.accept(*entry.socket);
    network_.scheduler.trace("accept of socket", accepted.descriptor);
    const Address peer = seen_by(accepted, accepted.side.other()->address);
    events_.on_accepted(entry.id, accepted.descriptor, peer);
  }
}

void SimTransport::report_bytes(Entry& entry) {
  const Side& side = entry.socket->side;
  int reads = 0;
  for (; reads < reads_in_a_burst && entry.reading && side->input.size() != 0; ++reads) {
    events_.on_data(entry.id, {buffer_.data(), streams_.receive(*entry.socket, buffer_)});
  }
  if (reads != 0) events_.on_read_complete(entry.id);
  if (!entry.has_input() || side->input.size() != 0) return;
  entry.reading = false;
  network_.scheduler.trace("end of input on socket", entry.socket->descriptor);
  events_.on_input_end(entry.id, *side->input_end);
}

void SimTransport::report_datagrams(Entry& entry) {
  Socket& socket = *entry.socket;
  if (entry.reading && socket.read_error != 0) events_.on_read_error(entry.id, std::exchange(socket.read_error, 0));
  int count = 0;
  for (; count < messages_in_a_burst && entry.reading && !socket.datagrams.empty(); ++count) {
    events_.on_datagram(entry.id, datagrams_.receive(socket));
  }
  if (count != 0) events_.on_read_complete(entry.id);
}

}  // namespace loopyard::sim
