// How `run` waits, and descriptors that are only watched.

#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "rig.hpp"

namespace loopyard::contract {

namespace {

using namespace std::chrono_literals;

/// The adopted reading end of a pipe, and its writing end.
std::pair<Socket&, Socket&> watched_pipe(Rig& rig) {
  rig.needs_system_sockets();
  std::array<int, 2> ends{};
  expect(::pipe(ends.data()) == 0, "a pipe");
  Socket& writer = rig.own(ends[1], SocketRole::watched);
  return {rig.adopt(ends[0], SocketRole::watched), writer};
}

void put_byte(int descriptor) { expect(::write(descriptor, "x", 1) == 1, "to write a byte"); }

void await_ready(Rig& rig, Socket& socket, Readiness ready, std::string_view what) {
  socket.ready = {};
  rig.until(what, [&] { return socket.ready == ready; });
}

void an_idle_run_waits_out_its_time_however_short(Rig& rig) {
  rig.pair().server.read();
  rig.expect_idle();
  rig.expect_idle(300us);
}

void run_does_not_wait_with_something_to_report(Rig& rig) {
  const Pair pair = rig.pair();
  const auto expect_prompt = [&](const std::function<bool()>& reported) {
    const auto deadline = std::chrono::steady_clock::now() + 10s;
    while (!reported() && std::chrono::steady_clock::now() < deadline) rig.station().run(10s);
    expect(std::chrono::steady_clock::now() < deadline, "run to return as soon as it has something to report");
  };
  pair.client.write("x");
  rig.settle();
  pair.server.read();
  expect_prompt([&] { return !pair.server.received.empty(); });
  for (Socket* socket : {&pair.server, &pair.client}) {
    socket->release();
    expect_prompt([&] { return socket->station == nullptr; });
  }
}

/// Has SIGALRM call `handler` every 20 ms, so that one signal is sure to land in a wait.
void start_alarms(void (*handler)(int)) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  const itimerval every{{0, 20'000}, {0, 20'000}};
  expect(::sigaction(SIGALRM, &action, nullptr) == 0 && ::setitimer(ITIMER_REAL, &every, nullptr) == 0, "an alarm");
}

void a_signal_cuts_even_the_longest_wait_short(Rig& parent) {
  parent.needs_system_sockets();
  parent.in_child([](Rig& rig) {
    static volatile std::sig_atomic_t alarms = 0;
    rig.pair().server.read();
    rig.settle();
    start_alarms([](int) {
      alarms = alarms + 1;
      if (alarms == 500) ::raise(SIGKILL);  // the wait starts again after each signal
    });
    for (const Duration wait : {forever, Duration(24h * 365), Duration(1ms * (1LL << 32))}) {
      int early = 0;
      while (rig.station().run(wait) != EINTR) expect(++early < 4, "a long wait to last until a signal, then EINTR");
    }
    const itimerval off{};
    ::setitimer(ITIMER_REAL, &off, nullptr);
  });
}

void a_watch_reports_in_every_run_while_it_is_ready(Rig& rig) {
  const auto [reader, writer] = watched_pipe(rig);
  reader.watch({.readable = true});
  rig.expect_idle();
  put_byte(writer.descriptor);
  await_ready(rig, reader, {.readable = true}, "a pipe with a byte in it to be readable");
  for (int run = 0; run < 4; ++run) {
    const std::size_t before = reader.events;
    rig.station().run(1s);
    expect(reader.events == before + 1, "one on_ready in each run while the pipe is readable");
  }
  char byte = 0;
  expect(::read(reader.descriptor, &byte, 1) == 1, "the byte to be left in the pipe");
  rig.expect_idle();
}

void a_watch_follows_its_interest(Rig& rig) {
  rig.needs_system_sockets();
  std::array<int, 2> ends{};
  expect(::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0, "a socket pair");
  rig.own(ends[1], SocketRole::watched);
  Socket& watched = rig.adopt(ends[0], SocketRole::watched);
  put_byte(ends[1]);
  rig.expect_idle();
  for (const Readiness wanted : {Readiness{.writable = true}, Readiness{.readable = true}}) {
    watched.watch(wanted);
    await_ready(rig, watched, wanted, "on_ready for the new interest");
  }
  watched.watch({});
  rig.expect_idle();
}

void a_hang_up_counts_as_all_that_was_wanted(Rig& rig) {
  const auto [reader, writer] = watched_pipe(rig);
  ::close(std::exchange(writer.descriptor, no_descriptor));
  rig.expect_idle();
  reader.watch({.readable = true});
  await_ready(rig, reader, {.readable = true}, "an empty pipe with no writer to count as readable");
  reader.watch({});
  rig.expect_idle();
}

void a_watch_is_handed_over_while_it_is_ready(Rig& rig) {
  const auto [reader, writer] = watched_pipe(rig);
  reader.watch({.readable = true});
  rig.settle();
  put_byte(writer.descriptor);
  for (int round = 0; round < 4; ++round) {
    rig.hand_over(reader);
    await_ready(rig, reader, {.readable = true}, "the new transport to find the pipe readable");
  }
  rig.release(reader);
  rig.expect_idle();
}

}  // namespace

TransportChecks waiting_checks() {
  return {
      LOOPYARD_CHECK(an_idle_run_waits_out_its_time_however_short),
      LOOPYARD_CHECK(run_does_not_wait_with_something_to_report),
      LOOPYARD_CHECK(a_signal_cuts_even_the_longest_wait_short),
      LOOPYARD_CHECK(a_watch_reports_in_every_run_while_it_is_ready),
      LOOPYARD_CHECK(a_watch_follows_its_interest),
      LOOPYARD_CHECK(a_hang_up_counts_as_all_that_was_wanted),
      LOOPYARD_CHECK(a_watch_is_handed_over_while_it_is_ready),
  };
}

}  // namespace loopyard::contract
