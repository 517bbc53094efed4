#include <regex>

#include <loopyard/admin.hpp>
#include <loopyard/loopyard.hpp>

#include "hold.hpp"
#include "http_client.hpp"
#include "sandbox.hpp"

namespace admin_test {

using namespace loopyard;
using namespace sandbox;
using namespace std::chrono_literals;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

struct Echo final : Handler<ByteView> {
  void on_read(Context& context, ByteView data) override { context.write(data); }
  void on_draining(Context& /*context*/) override {}  // so a drain lasts until the client leaves
};

bool eventually(const std::function<bool()>& holds) {
  const auto deadline = std::chrono::steady_clock::now() + 20s;
  while (!holds()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(2ms);
  }
  return true;
}

class Admin : public ::testing::Test {
 protected:
  /// The sum over the samples of a metric.
  [[nodiscard]] double total(const std::string& metric) const {
    std::istringstream lines(ask(port, "/metrics").body);
    std::optional<double> sum;
    for (std::string line; std::getline(lines, line);) {
      if (line.substr(0, line.find_first_of("{ ")) != "loopyard_" + metric) continue;
      sum = sum.value_or(0) + std::stod(line.substr(line.rfind(' ')));
    }
    return sum.value();
  }

  void add_awkward_names() {
    engine.add_group("a\"b\\n\nc</script><img src=x>é€&amp;} 1", {.threads = 1});
    engine.add_group("latin \xE9", {.threads = 1, .transport = no_transport});
    admin.set_servers({{"<b>\"api\"</b>\\", server}});
  }

  /// What a shell line prints, or nothing if its program is not installed. It must succeed.
  [[nodiscard]] std::optional<std::string> run(const std::string& line) const {
    const fs::path output = folder.path() / "output";
    const int status = std::system((line + " >'" + output.string() + "' 2>&1").c_str());
    if (WEXITSTATUS(status) == 127) return std::nullopt;
    EXPECT_EQ(status, 0) << read_file(output);
    return read_file(output);
  }

  Folder folder;
  // A busy machine must not make it unhealthy.
  Engine engine{EngineOptions{.log_level = LogLevel::error, .limits = {.max_blocked_time = 30s}}};
  EventLoopGroup& workers = engine.add_group("workers", {.threads = 2, .transport = "poll", .chooser = "round_robin"});
  Server server = ServerBootstrap(workers)
                      .max_connections(7)
                      .child_pipeline([](Pipeline& pipeline) { pipeline.emplace_back<Echo>(); })
                      .bind("127.0.0.1:0")
                      .get();
  AdminServer admin{engine, {.listen = "127.0.0.1:0", .servers = {{"api", server}}}};
  std::uint16_t port = admin.local_address().port;
};

TEST_F(Admin, MetricsFollowTheEngineThroughTrafficAndSwaps) {
  const Client client(server.local_address().port);
  ASSERT_EQ(client.echo("hello"), "hello");
  engine.set_limits({.max_queued_bytes = 123'456'789'012, .max_blocked_time = 2500ms});
  workers[0].schedule([] {}, 1h);
  EXPECT_TRUE(eventually([&] { return total("loop_written_bytes_total") == 5 && total("loop_timers") >= 1; }));
  EXPECT_EQ(total("loop_read_bytes_total"), 5);
  EXPECT_EQ(total("loop_channels"), 1);
  EXPECT_EQ(total("server_connections"), 1);
  EXPECT_EQ(total("server_max_connections"), 7);
  EXPECT_EQ(total("engine_max_queued_bytes"), 123'456'789'012);
  EXPECT_EQ(total("engine_max_blocked_seconds"), 2.5);
  EXPECT_THAT(prometheus_text(engine),
              says(R"(loopyard_group_info{group="workers",transport="poll",chooser="round_robin"} 1)",
                   R"(loopyard_loop_channels{group="workers",loop="workers-2"} )"));

  engine.swap_transport(default_transport).get();
  engine.swap_chooser("hash").get();
  const Answer answer = ask(port, "/metrics");
  EXPECT_THAT(answer.head, HasSubstr(std::string(prometheus_content_type)));
  EXPECT_THAT(answer.body, says("transport=\"" + std::string(default_transport), R"(chooser="hash")"));
  EXPECT_THAT(answer.body, Not(HasSubstr("admin")));
  EXPECT_EQ(total("loop_hand_overs_total"), 2);
}

TEST_F(Admin, AnswersWhileEveryLoopIsBlockedAndIsUnhealthyOnlyMeanwhile) {
  EXPECT_EQ(verdict(port, "/healthz"), "200 healthy\n");
  const common::Hold by_design(engine.add_group("blocking", {.threads = 1, .transport = no_transport})[0]);
  engine.set_limits({.max_blocked_time = 50ms});
  {
    const auto holds = common::hold_every_loop(workers);
    ASSERT_TRUE(eventually([&] { return std::ranges::count(ask(port, "/healthz").body, '\n') == 2; }));
    EXPECT_THAT(verdict(port, "/healthz"), says(R"(503 loop "workers-1" has been blocked for)", "workers-2"));
    workers.execute([] {});
    EXPECT_GE(total("loop_pending_tasks"), 1);
    EXPECT_GT(total("loop_blocked_seconds"), 0);
    EXPECT_TRUE(eventually([&] { return total("loop_stalls_total") >= 2; }));  // the watchdog's thread counts them
    EXPECT_EQ(verdict(port, "/readyz"), "200 ready\n");
  }
  EXPECT_TRUE(eventually([&] { return ask(port, "/healthz").status == 200; }));
}

TEST_F(Admin, IsReadyOnlyBetweenStartingAndDrainingAndAnswersToTheEnd) {
  admin.set_phase(Phase::starting);
  EXPECT_EQ(verdict(port, "/readyz"), "503 starting\n");
  admin.set_phase(Phase::draining);
  EXPECT_EQ(verdict(port, "/readyz"), "503 draining\n");
  admin.set_phase(Phase::ready);
  engine.add_group("temporary", {.threads = 1}).shutdown_gracefully(0s).get();
  EXPECT_EQ(verdict(port, "/readyz"), "200 ready\n");

  std::optional<Client> client(server.local_address().port);
  ASSERT_EQ(client->echo("hello"), "hello");
  server.close().get();
  EXPECT_EQ(verdict(port, "/readyz"), "503 server \"api\" has closed\n");
  EXPECT_EQ(total("server_listening"), 0);

  const Future<void> drained = engine.shutdown_gracefully(0s, 1h);
  EXPECT_EQ(verdict(port, "/readyz"), "503 draining\n");
  EXPECT_EQ(verdict(port, "/healthz"), "200 healthy\n");
  EXPECT_EQ(total("loop_channels"), 1);
  EXPECT_FALSE(drained.is_done());
  client.reset();
  drained.get();
  EXPECT_EQ(total("loop_channels"), 0);
  EXPECT_EQ(verdict(port, "/readyz"), "503 draining\n");
}

TEST_F(Admin, ChangesNothingAndSaysWhatItOffers) {
  for (const char* method : {"POST", "PUT", "DELETE"}) EXPECT_EQ(ask(port, "/metrics", method).status, 405);
  EXPECT_THAT(verdict(port, "/metric"), StartsWith("404 Try /, /metrics"));
  EXPECT_EQ(ask(port, "/readyz?verbose", "HEAD").status, 200);
  EXPECT_THAT(ask(port, "/").head, says("text/html", "Content-Security-Policy: default-src 'none'"));
  EXPECT_THAT(refusal([&] { return AdminServer(engine, {.listen = admin.local_address().to_string()}); }),
              HasSubstr("in use"));
  EXPECT_THAT(refusal([&] { return AdminServer(engine, {.listen = "127.0.0.1:0", .servers = {{"none", Server()}}}); }),
              HasSubstr("empty"));
  EXPECT_EQ(Address::parse(AdminOptions().listen).host(), "127.0.0.1");
}

TEST_F(Admin, AnIdleProcessSleepsAndScrapesWakeNoLoopOfTheEngine) {
  const auto switches = [] {
    std::string counts;
    for (const fs::directory_entry& thread : fs::directory_iterator("/proc/self/task")) {
      const std::string status = read_file(thread.path() / "status");
      if (!std::regex_search(status, std::regex("^Name:\t(admin|workers)-\\d"))) continue;
      counts += status.substr(status.find("voluntary_ctxt_switches"));
    }
    return counts;
  };
  if (!fs::exists("/proc/self/task")) GTEST_SKIP() << "it needs /proc";
  EXPECT_EQ(ask(port, "/metrics").status, 200);
  // Time is the subject here: a tick of a second or less would show.
  ASSERT_TRUE(eventually([&] {
    const std::string before = switches();
    std::this_thread::sleep_for(1100ms);
    return switches() == before;
  }));
  EXPECT_EQ(std::ranges::count(switches(), '\n'), 3 * 2);
  const double turns = total("loop_turns_total");
  for (const char* path : {"/", "/healthz", "/readyz"}) EXPECT_EQ(ask(port, path).status, 200);
  EXPECT_EQ(total("loop_turns_total"), turns);
}

TEST_F(Admin, NamesStayTextInMetricsThatPromtoolAccepts) {
  add_awkward_names();
  const std::string text = ask(port, "/metrics").body;
  EXPECT_THAT(text, says(R"({group="a\"b\\n\nc</script><img src=x>é€&amp;} 1",transport=)",
                         R"({group="latin �",transport="none")", R"({server="<b>\"api\"</b>\\",address=)"));
  const auto complaints = run("promtool check metrics <'" + folder.write("metrics", text).string() + "'");
  if (!complaints) GTEST_SKIP() << "it needs promtool, which is in Debian's prometheus";
  EXPECT_EQ(*complaints, "");
}

// Nothing would be shown if the page's own policy refused its script.
TEST_F(Admin, NamesStayTextOnThePageInABrowser) {
  add_awkward_names();
  const auto page =
      run("chromium --headless --no-sandbox --disable-gpu --disable-dev-shm-usage --no-proxy-server "
          "--disable-background-networking --host-resolver-rules='MAP * ~NOTFOUND, EXCLUDE 127.0.0.1' "
          "--enable-logging=stderr --virtual-time-budget=2500 --user-data-dir='" +
          folder.path().string() + "/profile' --dump-dom http://" + admin.local_address().to_string());
  if (!page) GTEST_SKIP() << "it needs chromium";
  EXPECT_THAT(*page, says("<h2>a\"b\\n\nc&lt;/script&gt;&lt;img src=x&gt;é€&amp;amp;} 1</h2>", "<h3>workers-2</h3>",
                          "<h3>&lt;b&gt;\"api\"&lt;/b&gt;\\</h3>", ">round_robin<", "0 of 7 connections", ">ready<"));
  EXPECT_THAT(*page, Not(HasSubstr("Content Security Policy")));
  EXPECT_THAT(*page, Not(HasSubstr("Uncaught")));
}

}  // namespace admin_test
