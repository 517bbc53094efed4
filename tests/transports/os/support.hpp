#pragma once

#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include <loopyard/plugin.hpp>

#include "contract/rig.hpp"

namespace loopyard::contract::os {

/// A bundled transport as its shared object exports it, with no engine around it. It skips the test if it is unusable.
inline const PluginDescriptor& plugin(const std::string& name) {
  const std::string folder = name == "kqueue" ? "/loopyard-testing" : "/loopyard";
  const std::string file = LOOPYARD_LIBRARY_DIR + folder + "/transport-" + name + ".so";
  if (name == "io_uring" && !std::filesystem::exists(file)) throw NotApplicable("it was built without liburing");
  void* const library = ::dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  expect(library != nullptr, file + " to load");
  const auto& descriptor = *static_cast<const PluginDescriptor*>(::dlsym(library, "loopyard_plugin"));
  if (Reason reason; !descriptor.probe(reason)) throw NotApplicable(std::string(reason.view()));
  return descriptor;
}

/// Throws the plugin's reason if it refuses the options.
inline std::unique_ptr<TransportProvider> provider_of(const std::string& name, std::string_view options = "{}") {
  const ProviderSetup setup{standard_log(), options};
  Reason reason;
  std::unique_ptr<TransportProvider> made(static_cast<TransportProvider*>(plugin(name).create(&setup, reason)));
  if (!made) throw std::invalid_argument(std::string(reason.view()));
  return made;
}

inline void report(const Verdict& verdict) {
  if (verdict.outcome == Outcome::skipped) GTEST_SKIP() << verdict.reason;
  EXPECT_EQ(verdict.outcome, Outcome::passed) << verdict.reason;
}

using Scenario = std::function<void(Rig& rig, TransportProvider& provider)>;

inline void play(TransportProvider& provider, const Scenario& scenario) {
  Rig rig(provider);
  scenario(rig, provider);
  rig.finish();
}

inline void with_rig(const std::string& name, std::string_view options, const Scenario& scenario) {
  report(judge([&] { play(*provider_of(name, options), scenario); }));
}

/// For a scenario that denies system calls, which cannot be undone. It must use `expect`, not GoogleTest's checks.
inline void with_rig_in_child(const std::string& name, const Scenario& scenario) {
  report(judge([&] {
    const auto provider = provider_of(name);
    const auto child = [&] {
      const Verdict verdict = judge([&] { play(*provider, scenario); });
      std::fputs(verdict.reason.c_str(), stderr);
      ::_exit(verdict.outcome == Outcome::passed ? 0 : 1);
    };
    EXPECT_EXIT(child(), ::testing::ExitedWithCode(0), "");
  }));
}

/// Makes a system call of this thread fail from now on, as a container's seccomp profile does.
inline void deny(long call, Errno error) {
  std::array<sock_filter, 4> steps{{
      {BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(seccomp_data, nr)},
      {BPF_JMP | BPF_JEQ | BPF_K, 0, 1, static_cast<std::uint32_t>(call)},
      {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ERRNO | static_cast<std::uint32_t>(error)},
      {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW},
  }};
  const sock_fprog program{steps.size(), steps.data()};
  expect(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0,
         "a seccomp filter to be installed");
}

/// A Unix-domain pair whose server end is reading. The client's bytes arrive without the transport being run.
inline Pair direct_pair(Rig& rig) {
  std::array<int, 2> ends{};
  expect(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()) == 0, "a socket pair");
  const Pair pair{rig.own(ends[0], SocketRole::stream), rig.adopt(ends[1], SocketRole::stream)};
  pair.server.read();
  return pair;
}

inline std::vector<Pair> direct_pairs(Rig& rig, std::size_t count) {
  std::vector<Pair> pairs;
  pairs.reserve(count);
  while (pairs.size() < count) pairs.push_back(direct_pair(rig));
  rig.settle();
  return pairs;
}

/// Sends behind the transport's back, and notes the bytes for `Rig::deliver`.
inline void send_directly(Socket& sender, const std::string& bytes) {
  const ssize_t sent = ::send(sender.descriptor, bytes.data(), bytes.size(), MSG_NOSIGNAL);
  expect(sent == static_cast<ssize_t>(bytes.size()), "the socket to take the bytes");
  sender.output += bytes;
  sender.sent += bytes.size();
}

}  // namespace loopyard::contract::os
