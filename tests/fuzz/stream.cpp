#include "stream.hpp"

#include <algorithm>

#include <loopyard/byte_decoder.hpp>
#include <loopyard/testing/embedded_channel.hpp>

namespace fuzz {
namespace {

std::string described(const Outcome& outcome) {
  std::string text;
  for (const std::string& event : outcome.events) text += "  " + escaped(event) + '\n';
  return text + "  unframed: " + escaped(outcome.unframed) + "\n  sent: " + escaped(outcome.sent) +
         (outcome.is_closed ? "\n  closed\n" : "\n  open\n");
}

/// HTTP's `Date` is the one thing that differs from run to run.
void blank_dates(std::string& sent) {
  constexpr std::string_view name = "\r\nDate: ";
  for (std::size_t at = sent.find(name); at != std::string::npos; at = sent.find(name, at + 1)) {
    const std::size_t date = at + name.size();
    if (sent.find(" GMT\r\n", date) == date + 25) sent.replace(date, 25, 25, '-');
  }
}

}  // namespace

void require_same(const Outcome& left, const Outcome& right, std::string_view property) {
  if (left == right) return;
  throw std::logic_error("broken: " + std::string(property) + '\n' + described(left) + "against\n" + described(right));
}

Pass::Pass(std::optional<unsigned> pace) {
  if (pace) random_.emplace(*pace + 1);
}

Outcome Pass::run(const Handlers& handlers, std::string_view bytes, std::optional<unsigned> pace) {
  Pass pass(pace);
  loopyard::testing::EmbeddedChannel<ByteView, Nothing> peer([&](Pipeline& pipeline) { handlers(pipeline, pass); });
  const auto catch_up = [&] {
    std::swap(pass.put_off_[(*pass.random_)() % pass.put_off_.size()], pass.put_off_.back());
    Task action = std::move(pass.put_off_.back());
    pass.put_off_.pop_back();
    peer.run(std::move(action));
  };

  // Pieces arrive during a pause too, as they may on io_uring.
  while (!bytes.empty() && peer.channel().is_active()) {
    const std::size_t size = pace ? 1 + (*pass.random_)() % (std::size_t{1} << *pace % 10) : bytes.size();
    const Bytes piece(take(bytes, size));  // a copy, so that a sanitizer sees a read past its end or its life
    peer.write_inbound(piece.view());
    while (!pass.put_off_.empty() && pass.by_chance()) catch_up();
  }
  while (!pass.put_off_.empty()) catch_up();
  peer.check_exception();

  pass.outcome_.is_closed = !peer.channel().is_active();
  while (const auto sent = peer.read_outbound()) pass.outcome_.sent += sent->text();
  Outcome outcome = pass.outcome_;
  peer.shutdown_input();
  require(!peer.channel().is_open(), "the peer's FIN closes the channel");
  return outcome;
}

void Pass::note(const ContextBase& context, std::string event) {
  outcome_.events.push_back(std::move(event));
  maybe_pause(context);
}

void Pass::note(const ContextBase& context, const Failure& failure) {
  note(context, failure.as<TooLongFrame>() ? too_long : failure.as<CorruptedFrame>() ? corrupted : failure.message());
}

void Pass::note_unframed(const ContextBase& context, ByteView bytes) {
  outcome_.unframed += bytes.text();
  maybe_pause(context);
}

void Pass::sooner_or_later(Task action) {
  if (!by_chance()) return action();
  put_off_.push_back(std::move(action));
}

bool Pass::by_chance() { return random_ && (*random_)() % 3 == 0; }

void Pass::maybe_pause(const ContextBase& context) {
  if (!by_chance()) return;
  context.pause_reading();
  put_off_.emplace_back([channel = context.channel()] { channel.resume_reading(); });
}

Outcome run_at_any_pace(const Pass::Handlers& handlers, const StreamInput& input) {
  Outcome whole = Pass::run(handlers, input.bytes());
  Outcome paced = Pass::run(handlers, input.bytes(), input.pace());
  Outcome undated = whole;
  blank_dates(undated.sent);
  blank_dates(paced.sent);
  require_same(undated, paced, "splits and pauses change nothing");
  return whole;
}

bool has_frame(const Outcome& outcome) {
  return std::ranges::any_of(outcome.events, [](const std::string& event) { return event.starts_with("frame "); });
}

}  // namespace fuzz
