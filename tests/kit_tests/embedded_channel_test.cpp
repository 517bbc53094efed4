#include <gmock/gmock.h>

#include <loopyard/testing/embedded_channel.hpp>

namespace loopyard::embedded_test {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using testing::EmbeddedChannel;
using ::testing::StrEq;
using ::testing::ThrowsMessage;

/// Each digit on the wire is one number.
struct Digits : Codec<ByteView, int> {
  void on_read(Context& context, ByteView data) override {
    for (const char digit : data.text()) {
      if (digit < '0' || digit > '9') throw std::runtime_error(std::string("no digit: ") + digit);
      context.fire_read(digit - '0');
    }
  }
  void on_write(Context& context, int number) override {
    if (number > 9) throw std::range_error("too large");
    context.write(std::to_string(number));
  }
};

/// Answers each message after a minute.
struct Slow : Handler<ByteView> {
  explicit Slow(std::vector<std::string>& its_events) : events(its_events) {}

  void on_active(Context& /*context*/) override { events.emplace_back("active"); }
  void on_read(Context& context, ByteView data) override {
    events.emplace_back(data.text());
    context.loop().execute([this] { events.emplace_back("task"); });
    context.schedule([&context, kept = data.to_owned()] { context.write(kept); }, 1min);
  }
  void on_read_complete(Context& /*context*/) override { events.emplace_back("complete"); }
  void on_input_shutdown(Context& /*context*/) override { events.emplace_back("fin"); }
  void on_inactive(Context& /*context*/) override { events.emplace_back("inactive"); }

  std::vector<std::string>& events;
};

void digits(Pipeline& pipeline) { pipeline.emplace_back<Digits>(); }

TEST(EmbeddedChannel, CollectsTypedMessagesAtBothEnds) {
  EmbeddedChannel<ByteView, int> channel(digits);
  EXPECT_TRUE(channel.channel().is_active());
  EXPECT_FALSE(channel.write_inbound(""));
  EXPECT_TRUE(channel.write_inbound("1", std::string("23")));
  for (const int number : {1, 2, 3}) EXPECT_EQ(channel.read_inbound(), number);
  EXPECT_EQ(channel.read_inbound(), std::nullopt);

  EXPECT_TRUE(channel.write_outbound(4, 5));
  EXPECT_EQ(channel.read_outbound()->text(), "4");
  EXPECT_TRUE(channel.finish()) << "the 5 is still there";
  EXPECT_EQ(channel.read_outbound()->text(), "5");
  EXPECT_FALSE(channel.finish());
  EXPECT_FALSE(channel.channel().close_reason());
  EXPECT_THROW(channel.write_inbound("6"), Error);
}

TEST(EmbeddedChannel, StartsInTheMiddleOfAPipelineWithMessagesThatOnlyMove) {
  using Boxed = std::unique_ptr<int>;
  struct Doubler : Handler<Boxed> {
    void on_read(Context& context, Boxed number) override { context.write(std::make_unique<int>(*number * 2)); }
  };
  EmbeddedChannel<Boxed> channel([](Pipeline& p) { p.emplace_back<Doubler>(); });
  EXPECT_FALSE(channel.write_inbound(std::make_unique<int>(21)));
  EXPECT_EQ(**channel.read_outbound(), 42);
}

TEST(EmbeddedChannel, RunsTasksAndDueTimersWhenAnOperationReturns) {
  std::vector<std::string> events;
  EmbeddedChannel<> channel([&](Pipeline& p) { p.emplace_back<Slow>(events); });
  channel.write_inbound("a", "b");
  EXPECT_THAT(events, ElementsAre("active", "a", "b", "complete", "task", "task"));

  channel.advance_time(59s);
  channel.write_inbound("c");
  channel.advance_time(1s);
  EXPECT_FALSE(channel.read_outbound()) << "moving the clock runs nothing";
  channel.run_pending_tasks();
  EXPECT_EQ(channel.read_outbound()->text(), "a");
  EXPECT_EQ(channel.read_outbound()->text(), "b");

  EXPECT_FALSE(channel.finish());
  EXPECT_EQ(events.back(), "inactive");
  channel.advance_time(1h);
  channel.run_pending_tasks();
  EXPECT_FALSE(channel.read_outbound()) << "finish cancels timers";
}

TEST(EmbeddedChannel, RethrowsTheFirstUnhandledErrorOnce) {
  EmbeddedChannel<ByteView, int> channel(digits);
  EXPECT_THAT([&] { channel.write_inbound("x", "y"); }, ThrowsMessage<std::runtime_error>(StrEq("no digit: x")));
  EXPECT_NO_THROW(channel.check_exception());
  EXPECT_THROW(channel.write_outbound(10), std::range_error);
  EXPECT_FALSE(channel.finish());
}

TEST(EmbeddedChannel, RefusesHandlersWhoseTypesDoNotFit) {
  EXPECT_THROW((EmbeddedChannel<ByteView, std::string>(digits)), Error);
  EXPECT_THROW(EmbeddedChannel<>([](Pipeline&) { throw std::range_error("set-up"); }), std::range_error);
}

TEST(EmbeddedChannel, HalfClosesAsASocketDoes) {
  std::vector<std::string> events;
  EmbeddedChannel<> channel([&](Pipeline& p) { p.emplace_back<Slow>(events); }, {.allow_half_closure = true});
  channel.shutdown_input();
  EXPECT_EQ(events.back(), "fin");
  EXPECT_TRUE(channel.write_outbound("still open"));

  EmbeddedChannel<> writer([](Pipeline&) {});
  writer.run([&] { writer.channel().shutdown_output(); });
  EXPECT_THROW(writer.write_outbound("too late"), std::system_error);
  EXPECT_FALSE(writer.read_outbound());
  writer.shutdown_input();
  EXPECT_FALSE(writer.channel().is_open());
}

}  // namespace
}  // namespace loopyard::embedded_test
