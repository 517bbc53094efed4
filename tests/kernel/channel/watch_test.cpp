#include <unistd.h>

#include <array>

#include "channel_test.hpp"

namespace channel_tests::watches {

struct Watches : ChannelTest {
  void SetUp() override { ASSERT_EQ(::pipe(ends.data()), 0); }
  ~Watches() override {
    for (const int end : ends) ::close(end);
  }

  void put(std::string_view text) { ASSERT_EQ(::write(ends[1], text.data(), text.size()), std::ssize(text)); }

  /// Reads one byte each time that the pipe is readable.
  [[nodiscard]] Future<Watch> watch_pipe(const std::function<void()>& after_each = [] {}) {
    return group()[0].watch(ends[0], {.readable = true}, [this, seen = record, after_each](Readiness ready) {
      EXPECT_TRUE(group()[0].in_event_loop() && ready.readable && !ready.writable);
      char byte = 0;
      ::read(ends[0], &byte, 1) == 1 ? seen->note_read({&byte, 1}) : seen->note("end");
      after_each();
    });
  }

  [[nodiscard]] bool has_read(std::string_view text) {
    return run_until([&] { return record->received() == text; });
  }

  std::array<int, 2> ends{};
  std::shared_ptr<Record> record = std::make_shared<Record>();
};
LOOPYARD_ON_EVERY_TRANSPORT(Watches);

TEST_P(Watches, CallBackForAsLongAsADescriptorIsReadyWhereTheSystemsSocketsAreServed) {
  const Future<Watch> started = watch_pipe();
  if (!group().capabilities().system_sockets) {
    EXPECT_EQ(error_of(started), Errc::wrong_transport);
    return;
  }
  const Watch watch = await(started);
  put("abc");
  ASSERT_TRUE(has_read("abc"));

  watch.set_interest({});
  let_loops_turn();
  put("d");
  let_loops_turn();
  EXPECT_EQ(record->received(), "abc");
  watch.set_interest({.readable = true});
  ASSERT_TRUE(has_read("abcd"));

  await(watch.stop());
  EXPECT_EQ(record.use_count(), 1) << "the callback is gone";
  put("the descriptor is still the caller's");
}

struct SystemWatches : Watches {};
LOOPYARD_ON_SYSTEM_TRANSPORTS(SystemWatches);

TEST_P(SystemWatches, ReportAHangUpAndCanStopThemselves) {
  const Promise<Watch> self;
  self.set_success(await(watch_pipe([watch = self.future(), this] {
    record->note("called");
    watch.get().stop();
  })));
  ::close(std::exchange(ends[1], -1));
  ASSERT_TRUE(run_until([&] { return record.use_count() == 1; }));
  EXPECT_THAT(record->events(), ElementsAre("end", "called"));
}

TEST_P(SystemWatches, ReportRoomToWrite) {
  const Promise<Readiness> first;
  const Watch watch = await(group()[0].watch(ends[1], {true, true}, [first](Readiness is) { first.try_success(is); }));
  EXPECT_EQ(await(first.future()), Readiness{.writable = true});
  await(watch.stop());
}

TEST_P(SystemWatches, SurviveACallbackThatThrowsAndEndWithTheirLoop) {
  const Watch watch = await(watch_pipe([] { throw std::runtime_error("from a watch"); }));
  put("ab");
  ASSERT_TRUE(has_read("ab"));
  await(group().shutdown_gracefully(0s, 1h));
  EXPECT_EQ(log().count("from a watch"), 2U);
  EXPECT_THROW(static_cast<void>(watch_pipe()), RejectedExecution);
  stop_engine();
  watch.set_interest({});
  EXPECT_TRUE(watch.stop().is_success());
}

TEST_P(SystemWatches, RefuseADescriptorThatIsNotOpen) {
  EXPECT_THROW(static_cast<void>(group()[0].watch(-1, {}, [](Readiness) {})), std::invalid_argument);
  EXPECT_EQ(error_of(group()[0].watch(1 << 30, {.readable = true}, [](Readiness) {})), std::errc::bad_file_descriptor);
}

}  // namespace channel_tests::watches
