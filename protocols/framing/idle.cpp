#include <algorithm>
#include <chrono>

#include <loopyard/idle.hpp>

namespace loopyard {
namespace {

constexpr Duration shortest_idle_time = std::chrono::milliseconds(1);

/// Undelivered output is looked at this many times a period, so its end is known to within that fraction.
constexpr int looks_a_period = 4;

Duration period_of(Duration time) { return time > Duration::zero() ? std::max(time, shortest_idle_time) : forever; }

}  // namespace

IdleDetector::IdleDetector(const IdleTimes& times) noexcept
    : silences_{{{period_of(times.reader)}, {period_of(times.writer)}, {period_of(times.all)}}} {
  const Duration shorter = std::min(period_of(times.writer), period_of(times.all));
  if (shorter != forever) output_interval_ = shorter / looks_a_period;
}

void IdleDetector::on_added(Context& context) {
  if (context.channel().is_active()) start(context);
}

void IdleDetector::on_active(Context& context) {
  if (!silence_timer_.is_valid()) start(context);
  context.fire_active();
}

void IdleDetector::on_read_complete(Context& context) {
  note_activity(context, Idle::Kind::reader);
  context.fire_read_complete();
}

void IdleDetector::on_write(Context& context, ByteView data) {
  context.write(data);
  if (output_interval_ == forever) return;
  written_ += static_cast<std::int64_t>(data.size());
  if (!is_behind_) note_activity(context, Idle::Kind::writer);
  if (!output_timer_.is_valid()) watch_output(context);
}

void IdleDetector::on_removed(Context& /*context*/) {
  if (silence_timer_.is_valid()) silence_timer_.cancel();
  if (output_timer_.is_valid()) output_timer_.cancel();
}

void IdleDetector::start(Context& context) {
  note_activity(context, Idle::Kind::reader);
  note_activity(context, Idle::Kind::writer);
  await_silence(context);
  if (output_interval_ == forever || output_timer_.is_valid()) return;
  delivered_ = -static_cast<std::int64_t>(context.undelivered_bytes());  // written before this handler came
  if (delivered_ != 0) watch_output(context);
}

// Activity only moves a deadline later, so the timer stays as it is, and finds that out when it fires.
void IdleDetector::note_activity(const Context& context, Idle::Kind kind) {
  const TimePoint now = context.loop().now();
  for (Silence* ended : {&silence(kind), &silence(Idle::Kind::all)}) {
    ended->due = after(now, ended->period);
    ended->is_first = true;
  }
}

void IdleDetector::await_silence(Context& context) {
  const TimePoint due = std::ranges::min(silences_, {}, &Silence::due).due;
  if (due == never) return;
  silence_timer_ = context.schedule([this, &context] { report_silence(context); }, due - context.loop().now());
}

void IdleDetector::report_silence(Context& context) {
  const TimePoint now = context.loop().now();
  for (const Idle::Kind kind : {Idle::Kind::reader, Idle::Kind::writer, Idle::Kind::all}) {
    if (context.is_removed() || !context.channel().is_active()) return;
    Silence& lasting = silence(kind);
    if (lasting.due > now) continue;
    lasting.due = after(now, lasting.period);
    context.fire_user_event(Idle{kind, std::exchange(lasting.is_first, false)});
  }
  await_silence(context);
}

void IdleDetector::watch_output(Context& context) {
  output_timer_ = context.schedule(
      [this, &context] {
        const auto undelivered = static_cast<std::int64_t>(context.undelivered_bytes());
        const bool has_advanced = written_ - undelivered > delivered_;
        // Output that went straight through was counted when it was written.
        if (has_advanced && (is_behind_ || undelivered != 0)) note_activity(context, Idle::Kind::writer);
        delivered_ = written_ - undelivered;
        is_behind_ = undelivered != 0;
        output_timer_ = {};
        if (is_behind_) watch_output(context);
      },
      output_interval_);
}

}  // namespace loopyard
