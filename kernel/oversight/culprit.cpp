#include "oversight/culprit.hpp"

#include "channel/channel_core.hpp"
#include "support/report.hpp"
#include "support/type_name.hpp"

namespace loopyard::detail {
namespace {

constinit SpinLock reading_a_channel;

std::string describe_code(Site code) {
  if (code.word() == 0) return "in the engine's own code, a transport or a destructor";
  if (code.line() != 0) return fmt::format("in a task posted at {}:{}", code.file(), code.line());
  // In the Itanium ABI a class's type stands just before its virtual table, unless it was built without RTTI.
  const std::type_info* const type = reinterpret_cast<const std::type_info* const*>(code.word())[-1];
  return type != nullptr ? "in handler " + type_name(*type) : "in a handler";
}

std::string describe_channel(const Activity& doing) {
  std::unique_lock lock(reading_a_channel);
  const auto* const channel = static_cast<const ChannelCore*>(doing.channel.load(std::memory_order_acquire));
  if (channel == nullptr) return {};
  const Address local = channel->local_address();
  const Address remote = channel->remote_address();
  lock.unlock();
  if (local.family == Family::none) return ", on a channel that is not open yet";
  if (remote.family == Family::none) return ", on the channel at " + local.to_string();
  return fmt::format(", on the channel between {} and its peer {}", local.to_string(), remote.to_string());
}

}  // namespace

constinit thread_local Activity activity;

std::string describe_culprit(const Activity& doing) {
  return describe_code(Site(doing.code.load(std::memory_order_relaxed))) + describe_channel(doing);
}

void outwait_watchdogs() noexcept { const std::lock_guard lock(reading_a_channel); }

}  // namespace loopyard::detail
