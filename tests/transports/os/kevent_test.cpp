// The emulation is worth testing on only if it refuses what a BSD kernel would.

#include <sys/event.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include <gtest/gtest.h>

namespace loopyard::contract::os {
namespace {

class KeventEmulation : public ::testing::Test {
 protected:
  using Kevent = struct kevent;

  KeventEmulation() { open_pair(); }
  ~KeventEmulation() override {
    for (const int descriptor : {queue, ends[0], ends[1]}) ::close(descriptor);
  }

  void open_pair() { ASSERT_EQ(::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0); }

  Kevent request(short filter, unsigned short flags) {
    return {static_cast<std::uintptr_t>(ends[0]), filter, flags, 0, 0, this};
  }

  static int error_of(int result) { return result < 0 ? errno : 0; }
  int change(const Kevent& one) const { return error_of(::kevent(queue, &one, 1, nullptr, 0, nullptr)); }
  int wait(timespec timeout = {}) { return ::kevent(queue, nullptr, 0, events.data(), 4, &timeout); }

  int queue = ::kqueue();
  std::array<int, 2> ends{};
  std::array<Kevent, 4> events{};
};

TEST_F(KeventEmulation, RefusesWhatTheManualsRefuse) {
  EXPECT_EQ(change(request(EVFILT_READ, EV_DELETE)), ENOENT);
  EXPECT_EQ(change(request(EVFILT_READ, 0)), ENOENT);
  EXPECT_EQ(change(request(EVFILT_READ, EV_ADD)), 0);
  EXPECT_EQ(change(request(EVFILT_WRITE, EV_DELETE)), ENOENT);
  EXPECT_EQ(change(request(EVFILT_READ + EVFILT_WRITE, EV_ADD)), EINVAL);
  EXPECT_EQ(change({1'000'000, EVFILT_READ, EV_ADD, 0, 0, nullptr}), EBADF);

  EXPECT_EQ(error_of(wait({-1, 0})), EINVAL);
  EXPECT_EQ(error_of(wait({0, 1'000'000'000})), EINVAL);
  EXPECT_EQ(error_of(wait({100'000'001, 0})), EINVAL);
  EXPECT_EQ(error_of(::kevent(queue, nullptr, 0, events.data(), -1, nullptr)), EINVAL);
  EXPECT_EQ(error_of(::kevent(queue, nullptr, 1, nullptr, 0, nullptr)), EFAULT);
  EXPECT_EQ(error_of(::kevent(-1, nullptr, 0, nullptr, 0, nullptr)), EBADF);
}

TEST_F(KeventEmulation, AFailedChangeIsAnEventWhereThereIsRoomForOne) {
  const std::array changes{request(EVFILT_READ, EV_DELETE), request(EVFILT_WRITE, EV_ADD)};
  ASSERT_EQ(::kevent(queue, changes.data(), 2, events.data(), 4, nullptr), 1);
  EXPECT_EQ(events[0].flags, EV_ERROR);
  EXPECT_EQ(events[0].data, ENOENT);
  EXPECT_EQ(wait(), 1) << "the change after the failed one was dropped";
}

TEST_F(KeventEmulation, FiltersAreSeparateAndLevelTriggeredAndShowTheEndBeforeTheLastByte) {
  for (const int filter : {EVFILT_READ, EVFILT_READ, EVFILT_WRITE}) {
    ASSERT_EQ(change(request(static_cast<short>(filter), EV_ADD)), 0);
  }
  ASSERT_EQ(::write(ends[1], "abc", 3), 3);
  ::shutdown(ends[1], SHUT_WR);
  for (int round = 0; round < 2; ++round) {
    ASSERT_EQ(wait(), 2);
    const bool read_first = events[0].filter == EVFILT_READ;
    const Kevent& read = events[read_first ? 0 : 1];
    EXPECT_EQ(read.flags, EV_EOF);
    EXPECT_EQ(read.data, 3);
    EXPECT_EQ(read.udata, this);
    EXPECT_EQ(events[read_first ? 1 : 0].flags, 0);
  }
}

TEST_F(KeventEmulation, ClosingADescriptorDeletesItsFilters) {
  ASSERT_EQ(change(request(EVFILT_WRITE, EV_ADD)), 0);
  const std::array<int, 2> first = ends;
  for (const int end : ends) ::close(end);
  open_pair();
  ASSERT_EQ(ends, first) << "the numbers were not used again";
  EXPECT_EQ(wait(), 0);
  EXPECT_EQ(change(request(EVFILT_WRITE, EV_DELETE)), ENOENT);
}

}  // namespace
}  // namespace loopyard::contract::os
