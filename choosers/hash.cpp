#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include <loopyard/plugin.hpp>

#include "counter.hpp"
#include "random.hpp"

namespace loopyard::choosers {
namespace {

/// The host without its port. A dual-stack listener sees an IPv4 host as `::ffff:a.b.c.d`, which gives the same key.
Key host_of(const Address& peer) noexcept {
  constexpr std::array<std::uint8_t, 12> mapped{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
  const std::string_view bytes(reinterpret_cast<const char*>(peer.bytes.data()), 16);
  if (peer.family == Family::ipv4) return bytes.substr(0, 4);
  return std::equal(mapped.begin(), mapped.end(), peer.bytes.begin()) ? bytes.substr(mapped.size()) : bytes;
}

/// Jump consistent hashing. As a group grows to `n` loops, a key moves to the newest with a chance of `1/n`; one
/// random draw tells the next size at which it does, so there are about `ln(size)` steps.
std::size_t loop_of(Key key, std::size_t size) noexcept {
  const std::uint64_t seed = random_at(*key, 0);
  std::uint64_t loop = 0;
  for (std::uint64_t step = 0;; ++step) {
    const std::uint64_t next = ((loop + 1) << 32) / ((random_at(seed, step) >> 32) + 1);
    if (next >= size) return loop;
    loop = next;
  }
}

/// The same loop for the same key, or failing that for the same peer host, in every process. Work that has neither
/// goes to each loop in turn. A restart with one loop more moves only the keys that the new loop takes.
class Hash final : public Chooser {
 public:
  std::size_t choose(const Loops& loops, const Hint& hint) noexcept override {
    if (hint.key) return loop_of(hint.key, loops.size());
    if (hint.peer != nullptr && hint.peer->is_ip()) return loop_of(host_of(*hint.peer), loops.size());
    return turn_.next() % loops.size();
  }

 private:
  Counter turn_;
};

}  // namespace
}  // namespace loopyard::choosers

LOOPYARD_CHOOSER_PLUGIN("hash", loopyard::choosers::Hash)
