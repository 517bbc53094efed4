#pragma once

#include <loopyard/detail/link.hpp>

namespace loopyard::detail {

/// Something suspended on a loop that must be unwound before the loop ends. [loop thread]
class Resident : public Link<Resident> {
 public:
  /// Called once, after the loop has stopped taking tasks, and having forgotten this resident.
  virtual void evict() noexcept = 0;

 protected:
  Resident() noexcept = default;
  ~Resident() = default;
};

class Residents {
 public:
  void add(Resident& resident) noexcept { resident.join(first_); }

  /// Does nothing to a resident that is in no list.
  static void remove(Resident& resident) noexcept { resident.leave(); }

  /// Returns whether there were any.
  bool evict_all() noexcept {
    const bool any = first_ != nullptr;
    while (Resident* resident = first_) {
      resident->leave();
      resident->evict();
    }
    return any;
  }

 private:
  Resident* first_ = nullptr;
};

}  // namespace loopyard::detail
