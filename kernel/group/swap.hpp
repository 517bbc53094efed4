#pragma once

#include <memory>
#include <string>
#include <vector>

#include <loopyard/group_host.hpp>

namespace loopyard::detail {

class Group;
class Loop;

/// Walks a list of transports in order of preference, loading each only when it is reached.
class Candidates {
 public:
  explicit Candidates(TransportChoice choice);

  /// One that is loaded already.
  Candidates(std::string name, std::shared_ptr<TransportProvider> provider);

  [[nodiscard]] bool is_none() const noexcept { return choices_.size() == 1 && choices_[0].name == no_transport; }

  /// The current candidate, or the first after it that loads. Throws `Error` with all the reasons if none is left.
  const std::shared_ptr<TransportProvider>& load(PluginSource& plugins);
  void pass_over(const Failure& why);

  [[nodiscard]] const std::string& name() const noexcept { return choices_[next_].name; }
  [[nodiscard]] const std::shared_ptr<TransportProvider>& provider() const noexcept { return provider_; }

  /// Why each one before the current candidate was not used.
  [[nodiscard]] const std::string& passed_over() const noexcept { return reasons_; }

 private:
  std::vector<PluginChoice> choices_;
  std::size_t next_ = 0;
  std::shared_ptr<TransportProvider> provider_;
  std::string reasons_;
  std::error_code last_code_;
};

/// Gives a new group's loops their first transport, which is a hand-over of no sockets.
[[nodiscard]] Future<void> start_transports(Group& group, Candidates candidates);

/// Hands over to fresh instances of the running transport, on one loop or, if that is null, on all.
[[nodiscard]] Future<void> rebuild_transports(Group& group, Loop* only);

}  // namespace loopyard::detail
