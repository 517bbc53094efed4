#pragma once

#include <utility>

namespace loopyard::detail {

/// Makes `Self` a member of a list that is only a pointer to its first. Leaving takes one step, and needs no list.
template <class Self>
class Link {
 public:
  void join(Self*& first) noexcept {
    next_ = std::exchange(first, static_cast<Self*>(this));
    back_ = &first;
    if (next_ != nullptr) next_->back_ = &next_;
  }

  /// Does nothing if it is in no list.
  void leave() noexcept {
    if (back_ == nullptr) return;
    if (next_ != nullptr) next_->back_ = back_;
    *std::exchange(back_, nullptr) = next_;
  }

 private:
  friend Self;
  Link() noexcept = default;

  Self* next_ = nullptr;
  Self** back_ = nullptr;
};

}  // namespace loopyard::detail
