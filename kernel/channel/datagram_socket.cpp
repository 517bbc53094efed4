#include "channel/datagram_socket.hpp"

#include "support/report.hpp"

namespace loopyard::detail {

void DatagramSocket::on_datagram(const Datagram& datagram) noexcept {
  if (is_reading() && held_.empty()) [[likely]] {
    in_burst_ = true;
    Datagram lent = datagram;
    deliver(Parcel(lent));
  } else if (phase() < Phase::closing) {
    held_.push_back(datagram.to_owned());
  }
}

void DatagramSocket::on_read_complete() noexcept {
  if (!in_burst_) return;
  fire(Event::read_complete);
  in_burst_ = false;
  if (is_attached()) advance();
}

void DatagramSocket::on_read_error(Errno error) noexcept { fire_error(errno_code(error)); }

void DatagramSocket::write_datagram(const Datagram& datagram) noexcept {
  if (!takes_writes()) return;
  if (queued() + datagram.data.size() + sizeof(Datagram) > options().high_water_mark) send_queued();
  if (breaks_cap(queued(), datagram.data.size())) return;
  queue_.push_back(datagram);
  if (datagram.local == local_address()) queue_.back().local = {};  // naming the usual source costs the system time
  payloads_.insert(payloads_.end(), datagram.data.begin(), datagram.data.end());
  count_output(queued(), in_flight_ || is_connecting());
  if (!in_burst_) defer();
}

void DatagramSocket::perform(Event operation, const void* payload) noexcept {
  if (operation == Event::flush) {
    send_queued();
  } else if (operation == Event::confirm) {
    const auto& written = *static_cast<const Promise<void>*>(payload);
    if (!takes_writes()) return void(written.try_failure(refusal()));
    marks_.push_back({finished_ + queue_.size(), written});
  } else if (operation == Event::shutdown_output) {
    stop_taking_writes();
  } else if (is_connecting()) {
    terminate({});
  } else {
    begin_closing();
  }
  defer();
}

void DatagramSocket::send_queued() noexcept {
  if (queue_.empty() || in_flight_ || !is_attached() || is_connecting()) return;
  ByteView rest(payloads_);
  for (Datagram& datagram : queue_) {
    datagram.data = rest.first(datagram.data.size());
    rest = rest.skip(datagram.data.size());
  }
  std::size_t done = 0;
  while (done < queue_.size() && !in_flight_) {
    const SendResult result = transport().send_datagrams(id(), std::span(queue_).subspan(done));
    for (const Datagram& sent : std::span(queue_).subspan(done, result.count)) loop().count_written(sent.data.size());
    done += result.count;
    in_flight_ = result.in_flight;
    if (result.error != 0) rejections_.push_back({finished_ + ++done, result.error});
  }
  finished_ += done;
  const std::byte* const unsent = done < queue_.size() ? queue_[done].data.data() : ByteView(payloads_).end();
  payloads_.erase(payloads_.begin(), payloads_.begin() + (unsent - payloads_.data()));
  queue_.erase(queue_.begin(), queue_.begin() + static_cast<std::ptrdiff_t>(done));
  count_output(queued(), true);
  if (!marks_.empty() || !rejections_.empty()) defer();
}

void DatagramSocket::on_sent(std::size_t /*count*/, Errno /*error*/) noexcept {
  in_flight_ = false;
  if (is_attached()) advance();
}

/// A rejection goes to its datagram's promise if it has one, and otherwise to the handlers.
void DatagramSocket::report_outcomes() noexcept {
  const std::uint64_t finished = finished_;  // not what the listeners go on to send
  for (std::size_t marks = marks_.size();;) {
    const bool has_mark = marks != 0 && marks_.front().number <= finished;
    const bool has_rejection = !rejections_.empty() && rejections_.front().number <= finished;
    if (!has_mark && !has_rejection) return;

    std::optional<Promise<void>> written;
    Errno error = 0;
    const std::uint64_t number =
        std::min(has_mark ? marks_.front().number : finished, has_rejection ? rejections_.front().number : finished);
    if (has_mark && marks_.front().number == number) {
      written = std::move(marks_.front().written);
      marks_.pop_front();
      --marks;
    }
    if (has_rejection && rejections_.front().number == number) {
      error = rejections_.front().error;
      rejections_.pop_front();
    }
    if (!written) {
      fire_error(errno_code(error));
    } else {
      static_cast<void>(error != 0 ? written->try_failure(errno_code(error)) : written->try_success());
    }
  }
}

void DatagramSocket::advance() noexcept {
  if (take_resumption()) fire(Event::read_resumed);
  if (is_reading() && !held_.empty()) {
    for (; is_reading() && !held_.empty(); held_.pop_front()) {
      Datagram lent = held_.front();
      deliver(Parcel(lent));
    }
    fire(Event::read_complete);
  }
  send_queued();
  report_outcomes();
  report_writability();
  update_subscription();
  if (phase() == Phase::closing && queue_.empty() && marks_.empty()) terminate({});
}

void DatagramSocket::discard_output(std::error_code why) noexcept {
  queue_ = {};
  payloads_ = {};
  held_.clear();
  report_outcomes();
  for (const Mark& mark : std::exchange(marks_, {})) mark.written.try_failure(why);
}

}  // namespace loopyard::detail
