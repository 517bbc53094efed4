#include "uring_transport.hpp"

#include <poll.h>

#include <algorithm>
#include <chrono>
#include <climits>
#include <utility>

namespace loopyard::uring {
namespace {

constexpr unsigned max_completions = 1024;  // In one turn.
constexpr unsigned max_burst_reads = 16;

/// A stream that brings more than this at once is better read directly, in one piece, than through the ring's buffers.
constexpr std::size_t bulk_bytes = 64 << 10;

// A send ends as it is submitted, and a poll waits for room. Left to wait by itself, a send would be woken without end
// by a peer's FIN, and then passed to a worker thread.
constexpr int send_flags = MSG_NOSIGNAL | MSG_DONTWAIT;

// A request's tag is its slot, then its kind. The tag of the request that cancels it has one more bit.
constexpr unsigned slot_shift = 3;
constexpr std::uint64_t cancel_bit = 4;

std::uint64_t tag_of(SocketId id, Request request) noexcept {
  return std::uint64_t{id.slot} << slot_shift | static_cast<std::uint64_t>(request);
}

/// True if the request ended without anything having happened to its socket.
bool is_interruption(Errno error) noexcept { return error == ECANCELED || detail::is_transient(error); }

/// A multishot accept gives no address. `getpeername` refuses once the peer has reset the connection; SO_PEERNAME
/// does not, but takes no buffer larger than the address.
Address peer_of(Descriptor socket) noexcept {
  detail::SystemAddress peer;
  if (::getpeername(socket, &peer.any, &peer.size) == 0) return peer.to_address();
  for (const std::size_t size : {sizeof(sockaddr_in6), sizeof(sockaddr_in)}) {
    peer.size = static_cast<socklen_t>(size);
    if (::getsockopt(socket, SOL_SOCKET, SO_PEERNAME, &peer.any, &peer.size) == 0) return peer.to_address();
  }
  return {};
}

}  // namespace

UringTransport::UringTransport(TransportEvents& listener, const Options& options)
    : AdoptingTransport(listener), buffers_(options.buffers), ring_(options.queue_size, buffers_.registration()) {}

void UringTransport::release(SocketId id) noexcept {
  if (begin_release(id).asked.empty()) {
    end_release(id);
  } else {
    change(id);
  }
}

void UringTransport::set_reading(SocketId id, bool reading) noexcept {
  if (!reading && adopted(id).reading) be_cautious(id);
  AdoptingTransport::set_reading(id, reading);
}

SendResult UringTransport::send(SocketId id, std::span<const ByteView> pieces) noexcept {
  if (detail::total_size(pieces) == 0) return {};
  detail::GatheredSend* const gathered = pieces.size() > 1 ? ring_.next_header() : nullptr;
  io_uring_sqe* const entry = pieces.size() == 1 || gathered != nullptr ? ring_.next_entry() : nullptr;
  if (entry == nullptr) return AdoptingTransport::send(id, pieces);

  Socket& socket = adopted(id);
  if (gathered != nullptr) {
    gathered->fill(pieces);
    io_uring_prep_sendmsg(entry, socket.descriptor, &gathered->header, send_flags);
  } else {
    io_uring_prep_send(entry, socket.descriptor, pieces[0].data(), pieces[0].first(INT_MAX).size(), send_flags);
  }
  commit(*entry, id, socket, Request::send);
  return {.in_flight = true};
}

/// One turn is the rule. Another follows only if all that completed was the ring's own business, such as a cancel.
Errno UringTransport::run(Duration max_wait) noexcept {
  const bool timed = max_wait > Duration::zero() && max_wait != forever;
  const TimePoint deadline = timed ? after(std::chrono::steady_clock::now(), max_wait) : never;
  bool interrupted = false;
  reported_ = false;
  while (broken_ == 0) {
    const bool completed = turn(max_wait);
    if (reported_ || has_releases() || max_wait <= Duration::zero()) break;
    if (timed) max_wait = deadline - std::chrono::steady_clock::now();
    if (completed) continue;
    interrupted = max_wait > Duration::zero();  // A call that also submitted does not report its signal.
    break;
  }
  report_releases();
  return broken_ != 0 ? broken_ : interrupted ? EINTR : 0;
}

bool UringTransport::turn(Duration max_wait) noexcept {
  if (apply_changes([this](SocketId id, Socket& socket) { update_requests(id, socket); })) reported_ = true;
  buffers_.offer();
  broken_ = ring_.enter(PollTimeout(reported_ || has_releases() ? Duration::zero() : max_wait));
  const unsigned limit = broken_ == 0 ? max_completions : UINT_MAX;
  const unsigned count = ring_.drain(limit, [this](const Completion& completion) { complete(completion); });
  end_burst();
  if (broken_ != 0) abandon_ring();
  return count > 0;
}

/// Requests do their work only inside `enter`, so those that have not completed have touched nothing.
void UringTransport::abandon_ring() noexcept {
  ring_.close();
  sockets().for_each([this](std::uint32_t slot, Socket& socket) {
    if (socket.releasing && !socket.asked.empty()) end_release({slot, socket.generation});
    socket.asked = {};
  });
}

// Requests.

void UringTransport::update_requests(SocketId id, Socket& socket) noexcept {
  const Requests& asked = socket.asked;
  if (socket.releasing) {
    for (const Request request : {Request::multishot, Request::poll}) cancel(id, socket, request);
    return;
  }

  Readiness interest = socket.interest();
  const bool can_repeat = socket.role == SocketRole::stream || socket.role == SocketRole::listener;
  if (!interest.readable || !can_repeat || asked.is_cautious()) {
    cancel(id, socket, Request::multishot);
  } else if (!asked.has(Request::multishot)) {
    start_multishot(id, socket);
  }

  // Nothing else may read until the multishot request's last bytes have been reported.
  if (asked.has(Request::multishot)) interest.readable = false;
  if (!asked.has(Request::poll)) {
    if (interest != Readiness{}) start_poll(id, socket, interest);
  } else if ((interest.readable && !asked.polled().readable) || (interest.writable && !asked.polled().writable)) {
    cancel(id, socket, Request::poll);  // One that waits for too much can stay, since it fires only once.
  }
}

void UringTransport::start_multishot(SocketId id, Socket& socket) noexcept {
  io_uring_sqe* const entry = entry_or_retry(id);
  if (entry == nullptr) return;
  if (socket.role == SocketRole::listener) {
    io_uring_prep_multishot_accept(entry, socket.descriptor, nullptr, nullptr, detail::safe_socket_flags);
  } else {
    io_uring_prep_recv_multishot(entry, socket.descriptor, nullptr, 0, 0);
    entry->flags = IOSQE_BUFFER_SELECT;
    entry->buf_group = ReceiveBuffers::group;
  }
  commit(*entry, id, socket, Request::multishot);
}

void UringTransport::start_poll(SocketId id, Socket& socket, Readiness interest) noexcept {
  io_uring_sqe* const entry = entry_or_retry(id);
  if (entry == nullptr) return;
  io_uring_prep_poll_add(entry, socket.descriptor,
                         (interest.readable ? POLLIN : 0U) | (interest.writable ? POLLOUT : 0U));
  // Every poll also fires for the peer's FIN. Only one that repeats can go on waiting for room after that.
  if (!interest.readable && socket.asked.has_seen_fin()) entry->len = IORING_POLL_ADD_MULTI;
  socket.asked.set_polled(interest);
  commit(*entry, id, socket, Request::poll);
}

/// By tag, which the system finds in a hash table. By descriptor it would search every request.
void UringTransport::cancel(SocketId id, Socket& socket, Request request) noexcept {
  if (!socket.asked.has(request) || socket.asked.is_cancelled(request)) return;
  io_uring_sqe* const entry = entry_or_retry(id);
  if (entry == nullptr) return;
  io_uring_prep_cancel64(entry, tag_of(id, request), 0);
  entry->flags = IOSQE_CQE_SKIP_SUCCESS;
  entry->user_data = tag_of(id, request) | cancel_bit;
  socket.asked.set_cancelled(request, true);
}

io_uring_sqe* UringTransport::entry_or_retry(SocketId id) noexcept {
  io_uring_sqe* const entry = ring_.next_entry();
  if (entry == nullptr) {
    change(id);
    reported_ = true;
  }
  return entry;
}

void UringTransport::commit(io_uring_sqe& entry, SocketId id, Socket& socket, Request request) noexcept {
  entry.user_data = tag_of(id, request);
  socket.asked.add(request);
}

// Completions.

void UringTransport::complete(const Completion& completion) noexcept {
  const auto slot = static_cast<std::uint32_t>(completion.tag >> slot_shift);
  const auto request = static_cast<Request>(completion.tag & (cancel_bit - 1));
  if ((completion.tag & cancel_bit) != 0) return cancel_failed(slot, request, completion.error());

  Socket& socket = sockets()[slot];
  const SocketId id{slot, socket.generation};
  if (id != burst_ || request != Request::multishot || completion.result <= 0) end_burst();
  if (completion.is_last()) {
    socket.asked.remove(request);
    if (socket.releasing && socket.asked.empty()) end_release(id);
    if (request != Request::send) change(id);  // Whatever is wanted by the next turn is asked for afresh.
  }

  if (request == Request::send) return sent(id, socket, completion);
  if (request == Request::poll) return polled(id, socket, completion);
  if (socket.role == SocketRole::listener) return accepted(id, completion);
  received(id, socket, completion);
}

/// A request that was not found has nearly always completed. If it was only between two steps, try again.
void UringTransport::cancel_failed(std::uint32_t slot, Request request, Errno error) noexcept {
  Socket& socket = sockets()[slot];
  if (error != ENOENT || !socket.asked.has(request)) return;
  socket.asked.set_cancelled(request, false);
  change({slot, socket.generation});
}

void UringTransport::received(SocketId id, Socket& socket, const Completion& completion) noexcept {
  const std::byte* bytes = nullptr;
  if ((completion.flags & IORING_CQE_F_BUFFER) != 0) {
    bytes = buffers_.take(static_cast<std::uint16_t>(completion.flags >> IORING_CQE_BUFFER_SHIFT));
  }
  if (is_interruption(completion.error())) return;
  reported_ = true;

  if (completion.result > 0) {
    burst_ = id;
    events().on_data(id, {bytes, static_cast<std::size_t>(completion.result)});
    burst_bytes_ += static_cast<std::size_t>(completion.result);
    if (burst_bytes_ > bulk_bytes) be_cautious(id);
    if (++burst_reads_ < max_burst_reads) return;
    be_cautious(id);
    end_burst();
  } else if (completion.error() == ENOBUFS) {
    // Read directly rather than wait for a buffer, so that those who took them all delay nobody.
    buffers_.note_reader();
    be_cautious(id);
    read(id, socket);
  } else {
    end_input(id, completion.error());
  }
}

void UringTransport::accepted(SocketId id, const Completion& completion) noexcept {
  const Errno error = completion.error();
  if (is_interruption(error) || detail::is_missed_accept(error)) return;
  if (error == 0) {
    reported_ = true;
    return events().on_accepted(id, completion.result, peer_of(completion.result));
  }
  // At the descriptor limit this fails though nobody waits. The cautious way reports it when somebody does.
  be_cautious(id);
}

void UringTransport::sent(SocketId id, Socket& socket, const Completion& completion) noexcept {
  if (is_interruption(completion.error())) {
    if (!socket.releasing) change(id).writing = true;
    return;
  }
  reported_ = true;
  events().on_sent(id, static_cast<std::size_t>(std::max(completion.result, 0)), completion.error());
}

void UringTransport::polled(SocketId id, Socket& socket, const Completion& completion) noexcept {
  if (is_interruption(completion.error())) return;
  if (completion.error() != 0) {
    reported_ = true;
    return fail(id, socket, completion.error());
  }
  const auto has = [&](int flags) { return (completion.result & (flags | POLLERR | POLLHUP | POLLNVAL)) != 0; };
  if (has(POLLRDHUP)) socket.asked.note_fin();
  if (!completion.is_last()) {
    if (!has(POLLOUT) || socket.asked.is_cancelled(Request::poll)) return;
    cancel(id, socket, Request::poll);  // It repeats only on a change, so the next wait needs a new one.
  }

  const Readiness wanted = socket.interest();
  const Readiness asked = socket.asked.polled();
  const Readiness ready{wanted.readable && asked.readable && has(POLLIN | POLLRDHUP),
                        wanted.writable && asked.writable && has(POLLOUT)};
  if (ready == Readiness{}) return;
  reported_ = true;
  const bool drained = serve(id, socket, ready);
  if (ready.readable && socket.role == SocketRole::stream && last_burst_bytes() > bulk_bytes) {
    socket.asked.be_cautious();
  } else if (drained) {
    socket.asked.note_kept_up();
  }
}

void UringTransport::end_burst() noexcept {
  if (std::exchange(burst_reads_, 0) == 0) return;
  burst_bytes_ = 0;
  buffers_.note_reader();
  events().on_read_complete(burst_);
}

void UringTransport::be_cautious(SocketId id) noexcept { change(id).asked.be_cautious(); }

}  // namespace loopyard::uring
