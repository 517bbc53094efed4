#include <fcntl.h>
#include <netinet/in.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <iostream>

#include "channel_test.hpp"

// What concerns the whole process: its descriptors, their limit, and signals.

namespace channel_tests::process {

struct Process : ChannelTest {
  /// Runs `body` in a fresh copy of this program, whose failures become this test's. Call it before anything else.
  void in_child_process(const std::function<void()>& body) {
    const auto run = [&] {
      ::alarm(100);
      body();
      stop_engine();
      const ::testing::TestResult& result = *::testing::UnitTest::GetInstance()->current_test_info()->result();
      for (int part = 0; part < result.total_part_count(); ++part) std::cerr << result.GetTestPartResult(part);
      ::_exit(HasFailure() ? 1 : 0);
    };
    EXPECT_EXIT(run(), ::testing::ExitedWithCode(0), "");
  }
};
LOOPYARD_ON_SYSTEM_TRANSPORTS(Process);

rlimit descriptor_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  return limit;
}

void limit_descriptors(rlim_t count) {
  const rlimit limit{count, descriptor_limit().rlim_max};
  ASSERT_EQ(::setrlimit(RLIMIT_NOFILE, &limit), 0);
}

sockaddr_in loopback(std::uint16_t port, std::uint32_t host = 0) {
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_port = htons(port);
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK + host);
  return address;
}

bool connect_to(int socket, std::uint16_t port) {
  const sockaddr_in address = loopback(port);
  return ::connect(socket, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

std::vector<int> open_descriptors() {
  std::vector<int> open;
  for (int descriptor = 0; descriptor < 1024; ++descriptor) {
    if (::fcntl(descriptor, F_GETFD) >= 0) open.push_back(descriptor);
  }
  return open;
}

TEST_P(Process, NoDescriptorPassesToAChildProgramOrOutlivesItsEngine) {
  const std::vector<int> before = open_descriptors();
  const Pair pair = connected_pair();
  const Channel datagrams = await(DatagramBootstrap(group()).bind("127.0.0.1:0"));
  ASSERT_GE(open_descriptors().size(), before.size() + 4);
  for (const int descriptor : open_descriptors()) {
    EXPECT_TRUE(std::ranges::count(before, descriptor) != 0 || (::fcntl(descriptor, F_GETFD) & FD_CLOEXEC) != 0);
  }
  stop_engine();
  EXPECT_EQ(open_descriptors(), before);
}

TEST_P(Process, WritingToAPeerThatHasGoneRaisesNoSignal) {
  in_child_process([this] {
    std::signal(SIGPIPE, SIG_DFL);
    const Pair pair = connected_pair({not_reading, {{.close_grace = 0ms}}, 0, unix_address()});
    await(pair.client.close());
    EXPECT_EQ(error_of(pair.server.write_and_flush("x")), std::errc::broken_pipe);
  });
}

TEST_P(Process, AtTheDescriptorLimitServersRestAndThenResumeUnlessPaused) {
#ifdef LOOPYARD_CHECKS_DYNAMIC_TYPES
  GTEST_SKIP() << "UBSan opens a pipe to check an object's type, so at the limit it rejects sound objects";
#endif
  in_child_process([this] {
    limit_descriptors(128);
    EventLoop& loop = group()[0];
    const auto heard = std::make_shared<Record>();
    const Server logging = await(recording_server({.loops = &loop}).bind("127.0.0.1:0"));
    const Server paused = await(recording_server({.loops = &loop})
                                    .on_error([heard](const Failure& failure) { heard->note_error(failure); })
                                    .bind("127.0.0.1:0"));
    const std::array clients{::socket(AF_INET, SOCK_STREAM, 0), ::socket(AF_INET, SOCK_STREAM, 0)};
    let_loops_turn();  // io_uring borrows a descriptor as it starts to accept, and the hoard would miss that one
    std::vector<int> hoard;
    for (int copy = 0; (copy = ::dup(clients[0])) >= 0;) hoard.push_back(copy);
    ASSERT_TRUE(connect_to(clients[0], paused.local_address().port));
    ASSERT_TRUE(run_until([&] { return heard->saw("error"); }));
    paused.pause_accepting();
    ASSERT_TRUE(connect_to(clients[1], logging.local_address().port));
    ASSERT_TRUE(run_until([&] { return log().contains("ulimit -n"); }));
    EXPECT_EQ(heard->errors()[0].code, std::errc::too_many_files_open);
    EXPECT_EQ(error_of(Bootstrap(loop).connect(logging.local_address())), std::errc::too_many_files_open);

    const std::uint64_t before = loop.stats().turns;
    await(group()[1].schedule([] {}, 20ms));
    EXPECT_LT(loop.stats().turns - before, 20U);
    EXPECT_LT(log().count("ulimit -n"), 5U);

    for (const int copy : hoard) ::close(copy);
    EXPECT_EQ(accepted().local_address(), logging.local_address());
    let_loops_turn();
    EXPECT_EQ(newly_accepted(), 0U) << "the end of a rest overrode a pause";
    paused.resume_accepting();
    EXPECT_EQ(accepted().local_address(), paused.local_address());
    for (const int client : clients) ::close(client);
  });
}

constexpr std::size_t crowd = 15'000;
constexpr std::size_t message_size = 64;

/// Blocking clients that each exchange two messages of their own, the second while all are connected. Returns whether
/// every byte came back. It runs after a fork, so it makes only system calls.
bool run_crowd(std::uint16_t port, std::span<int> sockets, std::string_view text) {
  const auto exchange = [&](std::size_t first, std::size_t end, std::size_t round) {
    const auto message = [&](std::size_t at) { return text.substr((2 * at + round) * message_size, message_size); };
    for (std::size_t index = first; index < end; ++index) {
      if (::send(sockets[index], message(index).data(), message_size, 0) != message_size) return false;
    }
    for (std::size_t index = first; index < end; ++index) {
      std::array<char, message_size> reply{};
      if (::recv(sockets[index], reply.data(), message_size, MSG_WAITALL) != message_size) return false;
      if (std::string_view(reply.data(), message_size) != message(index)) return false;
    }
    return true;
  };

  constexpr std::size_t wave = 1000;  // fewer than a backlog holds
  for (std::size_t index = 0; index < crowd; ++index) {
    const int socket = sockets[index] = ::socket(AF_INET, SOCK_STREAM, 0);
    const linger reset{1, 0};  // or their ports would stay taken for a minute
    ::setsockopt(socket, SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
#ifdef IP_BIND_ADDRESS_NO_PORT
    const int on = 1;
    ::setsockopt(socket, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, &on, sizeof on);
    const sockaddr_in source = loopback(0, static_cast<std::uint32_t>(1 + index % 8));
    if (::bind(socket, reinterpret_cast<const sockaddr*>(&source), sizeof source) != 0) return false;
#endif
    if (!connect_to(socket, port)) return false;
    if ((index + 1) % wave == 0 && !exchange(index + 1 - wave, index + 1, 0)) return false;
  }
  return exchange(0, crowd, 1);
}

TEST_P(Process, FifteenThousandConnectionsAreServedWithEveryByteChecked) {
  constexpr rlim_t needed = crowd + 200;
  if (descriptor_limit().rlim_max < needed) GTEST_SKIP() << "it needs a hard limit of " << needed << " descriptors";
  in_child_process([this] {
    limit_descriptors(needed);
    const Server server =
        await(ServerBootstrap(add_group("boss"), group()).child_pipeline(with<Echo>()).bind("127.0.0.1:0"));
    const std::uint16_t port = server.local_address().port;
    const std::string text = numbered_bytes(2 * crowd * message_size);
    std::vector<int> sockets(crowd);
    const pid_t clients = ::fork();
    ASSERT_GE(clients, 0);
    if (clients == 0) {
      ::alarm(90);
      if (run_crowd(port, sockets, text)) ::raise(SIGSTOP);  // to be counted
      ::_exit(1);
    }
    int status = 0;
    ASSERT_EQ(::waitpid(clients, &status, WUNTRACED), clients);
    ASSERT_TRUE(WIFSTOPPED(status)) << "a client failed";
    EXPECT_EQ(open_channels(), crowd);
    ::kill(clients, SIGKILL);
    ::waitpid(clients, &status, 0);
    EXPECT_TRUE(run_until([&] { return open_channels() == 0; }, 60s));
  });
}

}  // namespace channel_tests::process
