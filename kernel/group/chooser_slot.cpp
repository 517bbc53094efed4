#include "group/chooser_slot.hpp"

#include <list>
#include <thread>

namespace loopyard::detail {
namespace {

struct ChoosingThreads {
  std::mutex mutex;
  std::list<ChoosingThread> all;
};

ChoosingThreads& choosing_threads() {
  static auto* const threads = new ChoosingThreads;  // never destroyed: threads may outlive `main`
  return *threads;
}

constinit thread_local bool has_left = false;

class Membership {
 public:
  Membership() {
    const std::lock_guard lock(choosing_threads().mutex);
    entry_ = choosing_threads().all.emplace(choosing_threads().all.end());
    choosing_thread = &*entry_;
  }
  Membership(const Membership&) = delete;
  Membership& operator=(const Membership&) = delete;
  ~Membership() {
    const std::lock_guard lock(choosing_threads().mutex);
    choosing_threads().all.erase(entry_);
    choosing_thread = nullptr;
    has_left = true;
  }

 private:
  std::list<ChoosingThread>::iterator entry_;
};

}  // namespace

constinit thread_local ChoosingThread* choosing_thread = nullptr;

std::size_t ChooserSlot::choose_on_new_thread(const Loops& loops, const Hint& hint) noexcept {
  if (has_left) {  // a destructor, as its thread ends
    const Membership for_this_call;
    return choose(loops, hint);
  }
  thread_local const Membership membership;
  return choose(loops, hint);
}

void ChooserSlot::replace(std::string name, std::shared_ptr<Chooser> chooser) {
  {
    const std::lock_guard lock(mutex_);
    current_.store(chooser.get());
    owner_.swap(chooser);
    name_ = std::move(name);
  }
  if (!chooser) return;
  fence_.flush_other_threads();
  const std::lock_guard lock(choosing_threads().mutex);
  for (const ChoosingThread& thread : choosing_threads().all) {
    const std::uint64_t seen = thread.passes.load();
    while (seen % 2 != 0 && thread.passes.load() == seen) std::this_thread::yield();
  }
}

std::string ChooserSlot::name() const {
  const std::lock_guard lock(mutex_);
  return name_;
}

}  // namespace loopyard::detail
