#include "station.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

#include "expect.hpp"

namespace loopyard::contract {

namespace {

void end_flight(Socket& socket, std::size_t count, Errno error) {
  socket.in_flight = false;
  socket.sent += count;
  socket.send_error = error;
  std::ranges::fill(socket.flight, '!');
}

}  // namespace

Transport& Socket::transport() const { return station->transport(); }

void Socket::connect(const Address& to) {
  connecting = to;
  if (is_served()) transport().connect(id, to);
}

void Socket::read(bool on) {
  reading = on;
  if (!is_served()) return;
  has_subscribed |= on;
  transport().set_reading(id, on);
}

void Socket::watch(Readiness wanted) {
  interest = wanted;
  if (is_served()) transport().set_interest(id, wanted);
}

void Socket::write(std::string_view bytes) {
  output += bytes;
  send_queued();
}

void Socket::send_queued() {
  while (is_served() && !in_flight && send_error == 0 && sent < output.size()) {
    flight.assign(output, sent, 192 * 1024);
    const ByteView all = flight;
    const std::size_t half = (all.size() + 1) / 2;
    std::array pieces{all.first(half), all.skip(half)};
    const SendResult result = transport().send(id, std::span(pieces).first(all.size() > 1 ? 2 : 1));
    pieces = {};
    station->rule(result.count <= all.size(), "no send to count more bytes than it was given");
    station->rule(result.in_flight == (result.count < all.size() && result.error == 0),
                  "a send to be in flight exactly when it has neither finished nor failed");
    if (result.in_flight) {
      sent += result.count;
      in_flight = true;
    } else {
      end_flight(*this, result.count, result.error);
      if (result.count == 0) return;
    }
  }
}

SendResult Socket::send_datagrams(std::span<const Datagram> batch) {
  const SendResult result = transport().send_datagrams(id, batch);
  station->rule(result.in_flight == (result.count < batch.size() && result.error == 0),
                "datagrams to be in flight exactly when they have neither all gone nor failed");
  in_flight = result.in_flight;
  return result;
}

void Socket::release(Station* to) {
  successor = to;
  if (station != nullptr && !std::exchange(releasing, true)) transport().release(id);
}

Station::Station(TransportProvider& provider) : simulator_(provider.simulator()) {
  if (simulator_ != nullptr) simulator_->join(*this);
  Reason reason;
  transport_.reset(provider.create({*this, *this}, reason));
  if (transport_) return;
  leave_simulation();
  expect(false, "the provider to make a transport, but it said: " + std::string(reason.view()));
}

Station::~Station() {
  transport_.reset();
  leave_simulation();
}

void Station::leave_simulation() noexcept {
  if (simulator_ != nullptr) simulator_->leave(*this);
}

void Station::rule(bool holds, std::string_view what) {
  if (!holds && violation_.empty()) violation_ = what;
}

Errno Station::adopt(Socket& socket) {
  if (free_slots_.empty()) {
    free_slots_.push_back(static_cast<std::uint32_t>(slots_.size()));
    slots_.emplace_back();
  }
  const SocketId id{free_slots_.back(), ++slots_[free_slots_.back()].generation};
  if (const Errno error = transport_->adopt(id, socket.descriptor, socket.role)) return error;
  free_slots_.pop_back();
  slots_[id.slot].socket = &socket;
  socket.station = this;
  socket.id = id;
  socket.has_subscribed = false;
  if (socket.connecting) socket.connect(*socket.connecting);
  if (socket.reading) socket.read();
  if (socket.interest != Readiness{}) socket.watch(socket.interest);
  socket.send_queued();
  return 0;
}

Errno Station::run(Duration max_wait) {
  running_ = true;
  const Errno error = transport_->run(max_wait);
  running_ = false;
  rule(error == 0 || error == EINTR, "run to succeed");
  rule(std::ranges::none_of(slots_, [](const Slot& slot) { return slot.socket != nullptr && slot.socket->burst != 0; }),
       "on_read_complete to end each burst within its run");
  return error;
}

template <class Record>
void Station::report(SocketId id, const Record& record) {
  ++events_;
  rule(running_ && !in_event_, "events to come only from run, and never from a call on a socket");
  const bool known = id.slot < slots_.size() && slots_[id.slot].generation == id.generation;
  Socket* socket = known ? slots_[id.slot].socket : nullptr;
  if (socket == nullptr) return rule(false, "no event for an id that is unknown or has been released");
  const bool was_in_event = std::exchange(in_event_, true);
  ++socket->events;
  record(*socket);
  if (slots_[id.slot].socket == socket && socket->on_event) socket->on_event();
  in_event_ = was_in_event;
}

void Station::on_data(SocketId id, ByteView data) noexcept {
  report(id, [&](Socket& socket) {
    rule(socket.role == SocketRole::stream && socket.has_subscribed, "on_data only for a stream that asked to read");
    rule(!data.empty(), "on_data never to be empty");
    rule(!socket.input_end, "no bytes after the end of input");
    rule(++socket.burst <= 16, "at most 16 on_data calls in a burst");
    socket.received += data.text();
  });
}

void Station::on_datagram(SocketId id, const Datagram& datagram) noexcept {
  report(id, [&](Socket& socket) {
    rule(socket.role == SocketRole::datagram && socket.has_subscribed, "on_datagram only for a socket that asked");
    rule(++socket.burst <= 64, "at most 64 on_datagram calls in a burst");
    socket.datagrams.push_back(datagram.to_owned());
  });
}

void Station::on_read_complete(SocketId id) noexcept {
  report(id, [](Socket& socket) { socket.burst = 0; });
}

void Station::on_input_end(SocketId id, Errno error) noexcept {
  report(id, [&](Socket& socket) {
    rule(socket.role == SocketRole::stream, "on_input_end only for a stream");
    rule(socket.has_subscribed, "on_input_end only once, and only for a stream that asked to read");
    socket.reading = socket.has_subscribed = false;
    socket.input_end = error;
  });
}

void Station::on_accepted(SocketId listener, Descriptor descriptor, const Address& peer) noexcept {
  report(listener, [&](Socket& socket) {
    rule(socket.role == SocketRole::listener && socket.has_subscribed, "on_accepted only for a listener that asked");
    socket.accepted.push_back({descriptor, peer});
  });
}

void Station::on_read_error(SocketId id, Errno error) noexcept {
  report(id, [&](Socket& socket) {
    rule(error != 0 && (socket.role == SocketRole::listener || socket.role == SocketRole::datagram),
         "on_read_error only for a failed accept or datagram receive");
    socket.read_errors.push_back(error);
  });
}

void Station::on_connected(SocketId id, Errno error) noexcept {
  report(id, [&](Socket& socket) {
    rule(socket.connecting.has_value(), "one on_connected for each connect");
    socket.connecting.reset();
    socket.connected = error;
  });
}

void Station::on_sent(SocketId id, std::size_t count, Errno error) noexcept {
  report(id, [&](Socket& socket) {
    rule(socket.in_flight, "one on_sent for each send in flight");
    rule(count <= socket.flight.size(), "on_sent to count no more bytes than were in flight");
    end_flight(socket, count, error);
    socket.send_queued();
  });
}

void Station::on_ready(SocketId id, Readiness ready) noexcept {
  report(id, [&](Socket& socket) {
    rule(socket.role == SocketRole::watched, "on_ready only for a watched descriptor");
    rule(ready != Readiness{} && ready.readable <= socket.interest.readable &&
             ready.writable <= socket.interest.writable,
         "on_ready to report some of what is wanted, and nothing else");
    socket.ready = ready;
  });
}

void Station::on_released(SocketId id) noexcept {
  report(id, [&](Socket& socket) {
    rule(socket.releasing, "on_released only after release");
    slots_[id.slot].socket = nullptr;
    free_slots_.push_back(id.slot);
    end_flight(socket, 0, socket.send_error);
    socket.station = nullptr;
    socket.releasing = false;
    socket.burst = 0;
    if (Station* successor = std::exchange(socket.successor, nullptr)) {
      rule(successor->adopt(socket) == 0, "a second transport to adopt what the first released");
      ++socket.hand_overs;
    }
  });
}

}  // namespace loopyard::contract
