#include <nlohmann/json.hpp>

#include <loopyard/loopyard.hpp>

#include "client.hpp"
#include "sandbox.hpp"

namespace apply_test {

using namespace loopyard;
using namespace sandbox;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

struct Echo final : Handler<ByteView> {
  void on_read(Context& context, ByteView data) override { context.write(data); }
};

/// Loads and probes well, but cannot start on any loop.
struct Stillborn final : TransportProvider {
  Transport* create(const TransportSetup& /*setup*/, Reason& reason) noexcept override {
    reason.set("out of rings");
    return nullptr;
  }
};

/// An engine with a connection that must survive whatever is applied.
class Apply : public ::testing::Test {
 protected:
  void SetUp() override {
    folder.write("plugins/chooser-fixed.so", fixed_chooser("first"));
    engine.add_transport<Stillborn>("stillborn");
    apply("", "");
    ServerBootstrap bootstrap = Manifest::from_file(file).servers.at(0).bootstrap(engine);
    bootstrap.child_pipeline([](Pipeline& pipeline) { pipeline.emplace_back<Echo>(); });
    port = bootstrap.bind("127.0.0.1:0").get().local_address().port;
    client.emplace(port);
    ASSERT_EQ(client->echo("before"), "before");
  }

  void TearDown() override {
    EXPECT_EQ(client.value().echo("after"), "after");
    EXPECT_EQ(Client(port).echo("new"), "new");
  }

  /// Each argument adds keys to that group, and starts with a comma.
  std::vector<std::string> apply(const std::string& boss, const std::string& workers) {
    folder.write(file, R"({"plugin_paths": ["plugins"], "servers": [{"boss": "boss"}], "groups": {)"
                       R"("boss": {"threads": 1)" +
                           boss + R"(}, "workers": {"threads": 2)" + workers + "}}}");
    return engine.apply(file);
  }

  [[nodiscard]] EventLoopGroup& workers() const { return engine.group("workers"); }

  Folder folder;
  fs::path file = folder.path() / "engine.json";
  Engine engine;
  std::uint16_t port = 0;
  std::optional<Client> client;
};

TEST_F(Apply, ChangesTransportsChoosersRatiosAndStrategiesLive) {
  const std::string old = default_transport;
  EXPECT_THAT(
      apply(R"(, "transport": "poll")",
            R"(, "transport": ["warp", "poll"], "chooser": "hash", "io_ratio": 9, "select_strategy": "adaptive")"),
      ElementsAre("boss: transport " + old + " -> poll", "workers: transport " + old + " -> poll",
                  "workers: chooser power_of_two -> hash", "workers: io_ratio 50 -> 9",
                  "workers: select_strategy block -> adaptive (spin 50 us)"));
  EXPECT_EQ(workers().transport_name(), "poll");
  EXPECT_EQ(workers().chooser_name(), "hash");
  EXPECT_EQ(workers()[1].io_ratio(), 9);
  EXPECT_THAT(mapped("transport-" + old), IsEmpty());
}

TEST_F(Apply, LeavesAloneWhatHasNotChanged) {
  while (workers().next().index() != 0) {
  }
  EXPECT_THAT(apply("", R"(, "io_ratio": 50, "chooser": {"name": "power_of_two", "options": {}})"), IsEmpty());
  EXPECT_EQ(workers().next().index(), 1U) << "the chooser lost its place";
  EXPECT_EQ(workers()[0].stats().hand_overs, 0U);
}

TEST_F(Apply, UndoesWhatTheProgramSwappedByHand) {
  workers().swap_transport("poll").get();
  workers().swap_chooser("hash").get();
  EXPECT_THAT(apply("", ""), ElementsAre(HasSubstr("transport poll ->"), HasSubstr("chooser hash ->")));
}

TEST_F(Apply, ReloadsRebuiltPluginsAndUnmapsTheOld) {
  const std::string choice = R"(, "transport": "poll", "chooser": "fixed")";
  apply("", choice);
  ASSERT_EQ(workers().next().index(), 0U);
  const auto old_chooser = mapped("chooser-fixed");
  const auto old_transport = mapped("transport-poll");

  folder.write("plugins/chooser-fixed.so", fixed_chooser("second"));
  folder.write("plugins/transport-poll.so", bundled_plugin("transport-poll.so"));
  EXPECT_THAT(apply("", choice), ElementsAre("workers: transport poll reloaded", "workers: chooser fixed reloaded"));
  EXPECT_EQ(workers().next().index(), 1U);
  if (!can_see_mappings()) return;
  EXPECT_THAT(mapped("chooser-fixed"), ::testing::AllOf(::testing::SizeIs(1), ::testing::Ne(old_chooser)));
  EXPECT_THAT(mapped("transport-poll"), ::testing::AllOf(::testing::SizeIs(1), ::testing::Ne(old_transport)));
}

TEST_F(Apply, ChangesNothingIfAnyPartFails) {
  folder.write("plugins/chooser-fixed.so", fixed_chooser("second").substr(0, 5000));
  const std::vector<std::pair<std::string, std::string>> failures{
      {R"(, "chooser": "fixed")", "chooser-fixed.so"},
      {R"(, "chooser": {"name": "auto_scale", "options": {"max_loops": 3}})", "max_loops"},
      {R"(, "transport": "warp")", "groups.workers: there is no transport"},
      {R"(, "transport": ["warp", "weft"])", "weft"},
      {R"(, "transport": "stillborn")", "out of rings"},
      {",", "not valid JSON"},
  };
  for (const auto& failure : failures) {
    const auto attempt = [&] {
      return apply(R"(, "transport": "poll", "chooser": "hash", "io_ratio": 9)", failure.first);
    };
    EXPECT_THAT(refusal(attempt), says("engine.json", failure.second));
    const EventLoopGroup& boss = engine.group("boss");
    EXPECT_EQ(boss.transport_name(), default_transport);
    EXPECT_EQ(boss.chooser_name(), "power_of_two");
    EXPECT_EQ(boss[0].io_ratio(), 50);
  }
  EXPECT_THAT(apply("", ""), IsEmpty());
}

TEST_F(Apply, RefusesByNameWhatNeedsARestart) {
  const auto edited = Manifest::from_json(R"({
    "groups": {"workers": {"threads": 3, "transport": "poll", "max_pending_tasks": 99, "rejection_handler": "backoff",
                           "rebuild_threshold": 9, "cpus": [0]}, "extra": {}},
    "servers": [{"listen": "127.0.0.1:0", "socket": {"backlog": 1}}, {}]})");
  EXPECT_THAT(refusal([&] { return engine.apply(edited); }),
              says("needs a restart", "groups.boss (removed)", "groups.extra (added)", "workers.threads (2 to 3)",
                   "max_pending_tasks", "rejection_handler", "rebuild_threshold", "cpus ([] to [0])",
                   "servers[0].listen", "servers[0].boss", "servers[0].socket", "servers[1] (added)"));
  EXPECT_THAT(refusal([&] { return apply("", R"(, "transport": "none")"); }), says("workers.transport", "restart"));
  EXPECT_EQ(workers().transport_name(), default_transport);
  EXPECT_NO_THROW(workers().swap_chooser("fixed").get()) << "the refused manifest's plugin_paths stayed in force";
}

TEST_F(Apply, RefusesToBlockALoop) {
  EXPECT_THROW(workers().submit([&] { engine.apply(file); }).get(), BlockingOperation);
}

TEST(ApplyLimits, AManifestOverridesTheProgramsLimitsForAsLongAsItNamesThem) {
  using namespace std::chrono_literals;
  Engine engine({.limits = {.max_queued_bytes = 1000, .max_blocked_time = 3s}});
  const auto apply = [&](const std::string& limits, const std::string& more = "") {
    return engine.apply(Manifest::from_json(R"({"limits": {)" + limits + "}" + more + "}"));
  };
  apply(R"("max_blocked_time_ms": 250)");
  EXPECT_EQ(engine.limits().max_queued_bytes, 1000U);
  EXPECT_EQ(engine.limits().max_blocked_time, 250ms);

  EXPECT_THAT(apply(R"("max_queued_bytes": 0)"),
              ElementsAre("limits: max_queued_bytes 1000 -> 0", "limits: max_blocked_time_ms 250 -> 3000"));
  EXPECT_THAT(refusal([&] { return apply("", R"(, "admin": {})"); }), HasSubstr("admin (added) needs a restart"));
  EXPECT_EQ(engine.limits().max_queued_bytes, 0U);

  engine.set_limits({.max_queued_bytes = 0, .max_blocked_time = 7s});
  EXPECT_THAT(apply(""), ElementsAre("limits: max_queued_bytes 0 -> 1000"));
  EXPECT_EQ(engine.limits().max_blocked_time, 7s);
}

TEST(ApplyLimits, AProgramThatClaimsAdminAndLimitsKeepsThem) {
  const Engine engine = Engine::from_json(R"({"admin": "root", "limits": {"max_queued_bytes": 5, "users": 3}})",
                                          {.sections = {"admin", "limits"}});
  EXPECT_EQ(engine.section("admin"), "root");
  EXPECT_EQ(engine.section("limits")["users"], 3);
  EXPECT_EQ(engine.limits().max_queued_bytes, EngineLimits().max_queued_bytes);
}

}  // namespace apply_test
