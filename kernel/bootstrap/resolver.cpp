#include "bootstrap/resolver.hpp"

#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <deque>
#include <mutex>
#include <thread>

#include "support/report.hpp"

namespace loopyard::detail {
namespace {

std::vector<Address> ask_the_system(const std::string& host, std::uint16_t port) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* first = nullptr;
  if (const int error = ::getaddrinfo(host.c_str(), nullptr, &hints, &first)) {
    throw Error(fmt::format("cannot look up {}: {}", host, ::gai_strerror(error)), Errc::host_not_found);
  }
  const std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)> owner(first, ::freeaddrinfo);
  std::vector<Address> addresses;
  for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next) {
    std::array<char, NI_MAXHOST> numeric{};
    if (::getnameinfo(entry->ai_addr, entry->ai_addrlen, numeric.data(), numeric.size(), nullptr, 0, NI_NUMERICHOST) !=
        0)
      continue;
    const Address address = Address::parse(entry->ai_family == AF_INET6 ? fmt::format("[{}]:{}", numeric.data(), port)
                                                                        : fmt::format("{}:{}", numeric.data(), port));
    if (std::find(addresses.begin(), addresses.end(), address) == addresses.end()) addresses.push_back(address);
  }
  return addresses;
}

/// A look-up cannot be cancelled, so these threads are detached, and no shutdown waits for one. They end when idle.
class LookUpThreads {
 public:
  void run(Task look_up) {
    const std::lock_guard lock(mutex_);
    if (threads_ < most_threads) {
      std::thread([this] { work(); }).detach();
      ++threads_;
    }
    waiting_.push_back(std::move(look_up));
  }

 private:
  static constexpr int most_threads = 16;

  void work() {
    while (Task look_up = take()) look_up();
  }

  Task take() {
    const std::lock_guard lock(mutex_);
    if (waiting_.empty()) {
      --threads_;
      return {};
    }
    Task look_up = std::move(waiting_.front());
    waiting_.pop_front();
    return look_up;
  }

  std::mutex mutex_;
  std::deque<Task> waiting_;
  int threads_ = 0;
};

}  // namespace

Future<std::vector<Address>> resolve(Loop& loop, const Endpoint& endpoint, const Resolver& resolver) {
  const Promise<std::vector<Address>> found(&loop);
  if (endpoint.address) {
    found.try_success(std::vector{*endpoint.address});
    return found.future();
  }
  Task look_up = [found, endpoint, resolver = resolver ? resolver : ask_the_system] {
    found.future().state().complete_with([&] {
      std::vector<Address> addresses = resolver(endpoint.host, endpoint.port);
      if (addresses.empty()) throw Error(fmt::format("{} has no address", endpoint.host), Errc::host_not_found);
      return addresses;
    });
  };
  try {
    static auto* const threads = new LookUpThreads;  // never destroyed: they may outlive `main`
    loop.simulator() != nullptr ? look_up() : threads->run(std::move(look_up));
  } catch (const std::system_error&) {
    found.try_failure(Failure::current());
  }
  return found.future();
}

}  // namespace loopyard::detail
