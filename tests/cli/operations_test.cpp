#include "http_client.hpp"
#include "serve.hpp"

namespace operations_test {

using namespace sandbox;
using namespace std::string_literals;
using ::testing::HasSubstr;
using ::testing::Not;

class Operating : public Serve {
 protected:
  static std::string admin_with(int lame_duck_ms) {
    return R"(, "admin": {"listen": "127.0.0.1:0", "lame_duck_ms": )" + std::to_string(lame_duck_ms) + "}";
  }

  void start_with_admin(const std::string& server = "") {
    start("", server, admin_with(3'600'000));
    admin = static_cast<std::uint16_t>(std::stoi(command->await("admin listening on 127.0.0.1:")));
  }

  std::uint16_t admin = 0;
};

TEST_F(Operating, TerminateFailsReadinessFirstAndEachSignalEndsOneStage) {
  start_with_admin(R"(, "service": "http")");
  EXPECT_EQ(verdict(admin, "/readyz"), "200 ready\n");
  command->signal(SIGTERM);
  command->await("no longer ready");
  EXPECT_EQ(verdict(admin, "/readyz"), "503 draining\n");
  EXPECT_EQ(verdict(port, "/plaintext"), "200 Hello, World!");

  // Two requests that have begun: the first finishes during the drain, and the second never does.
  const std::array clients{Client(port), Client(port)};
  for (const Client& client : clients) {
    client.send("POST /echo HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\nContent-Length: 4\r\n\r\n");
    ASSERT_EQ(client.receive(25), "HTTP/1.1 100 Continue\r\n\r\n");
  }
  command->signal(SIGTERM);
  command->await("draining");
  clients[0].send("body");
  EXPECT_THAT(clients[0].receive(1000), says("200 OK", "\r\n\r\nbody"));
  EXPECT_EQ(verdict(admin, "/healthz"), "200 healthy\n");
  EXPECT_EQ(verdict(admin, "/readyz"), "503 draining\n");

  command->signal(SIGTERM);
  EXPECT_EQ(command->status(), 0) << command->output();
}

TEST_F(Operating, InterruptDoesNotWaitForALoadBalancer) {
  start_with_admin();
  command->signal(SIGINT);
  EXPECT_EQ(command->status(), 0);
  EXPECT_THAT(command->output(), Not(HasSubstr("no longer ready")));
}

TEST_F(Operating, HangUpChangesLimitsAndTheLameDuckPeriodAndLeavesTheAdminServerBe) {
  const std::string server = R"(, "max_connections": 3)";
  start_with_admin(server);
  const Client scraper(admin);
  write(R"(, "transport": "poll")", server, admin_with(1) + R"(, "limits": {"max_queued_bytes": 5000000000})");
  command->signal(SIGHUP);
  command->await("applied ");
  EXPECT_THAT(command->output(), says("limits: max_queued_bytes ", " -> 5000000000", "lame_duck_ms 3600000 -> 1"));
  scraper.send("GET /metrics HTTP/1.0\r\n\r\n");
  EXPECT_THAT(scraper.receive(1 << 20),
              says(R"(transport="poll")", "loopyard_engine_max_queued_bytes 5000000000\n",
                   R"(max_connections{server="echo",address="127.0.0.1:)" + std::to_string(port) + "\"} 3\n"));

  write("", "", R"(, "admin": {"listen": "localhost:0"})");
  command->signal(SIGHUP);
  EXPECT_THAT(command->await("nothing has changed"), says("servers[0].max_connections and admin.listen", "restart"));
  command->signal(SIGTERM);
  EXPECT_EQ(command->await("serving for "), "1 ms more");
  EXPECT_EQ(command->status(), 0);
}

TEST_F(Operating, ASilentPeerGivesUpItsPlaceToTheNext) {
  for (const std::string service : {"echo", "framed-echo"}) {
    start("", R"(, "max_connections": 1, "options": {"idle_timeout_ms": 1000}, "service": ")" + service + '"');
    command->signal(SIGSTOP);  // so that a slow test cannot be taken for a second silent peer
    const Client silent(port);
    const Client next(port);
    const std::string frame = "\0\0\0\1a"s;
    next.send(frame);
    command->signal(SIGCONT);
    EXPECT_EQ(next.receive(frame.size()), frame);
    EXPECT_EQ(silent.receive(1), "");
  }
}

TEST_F(Operating, SoDoesOneThatLeavesItsEchoInTheSystemsBuffers) {
  start("", R"(, "max_connections": 1, "options": {"idle_timeout_ms": 1000},
               "socket": {"send_buffer_bytes": 1000000, "close_grace_ms": 100, "stall_timeout_ms": 1000})");
  const Client deaf(port);
  deaf.send(std::string(250'000, 'x'));  // more than its own socket holds, and too little to back the server up
  EXPECT_EQ(Client(port).echo("next"), "next");
}

TEST_F(Operating, TheLinesToTryNameAUnixSocketAsTheShellAndEachToolNeed) {
  const std::string text = R"({"groups": {"w": {"threads": 1}},
      "servers": [{"listen": "unix:it's"}, {"listen": "unix:o'clock", "service": "http"}]})";
  Command server({"serve", folder.write("unix.json", text)});
  EXPECT_THAT(server.await("nc -w1 -U '"), HasSubstr(R"(/it'\''s')"));
  EXPECT_THAT(server.await("curl --unix-socket '"), HasSubstr(R"(/o'\''clock' localhost/plaintext)"));
#ifdef __linux__
  const std::string name = "loopyard-" + server.process();
  Command abstract({"serve", write("", "", R"(, "admin": {"listen": "unix:@)" + name + "\"}")});
  EXPECT_EQ(abstract.await("try: curl "), "--abstract-unix-socket '" + name + "' localhost/metrics");
#endif
}

TEST_F(Operating, CheckShowsTheLimitsAndTheAdminServer) {
  const fs::path file = write("", R"(, "max_connections": 9)",
                              R"(, "admin": {}, "limits": {"max_queued_bytes": 8000000, "max_blocked_time_ms": 20})");
  EXPECT_THAT(output_of({"check", file}),
              says("max_connections: 9", "admin would listen on 127.0.0.1:7001 (lame_duck_ms: 5000)",
                   "limits: max_queued_bytes 8000000, max_blocked_time_ms 20"));
}

TEST_F(Operating, CheckRefusesListenersThatCouldNotBothBeBound) {
  const auto check = [&](const std::string& one, const std::string& other, int status) {
    const std::string text = R"({"groups": {"w": {"threads": 1}}, "servers": [{)" + one + "}, {" + other + "}]}";
    const std::string output = output_of({"check", folder.write("two.json", text)}, status);
    EXPECT_THAT(output, HasSubstr(status == 0 ? "is valid" : "two.json:1: servers[1] cannot listen on")) << text;
  };
  const auto on = [](const std::string& address, const std::string& socket = "") {
    return R"("listen": ")" + address + R"(", "socket": {)" + socket + "}";
  };
  check("", "", 1);
  check(on("unix:a.sock"), on("unix:./a.sock"), 1);
  check(on("[::1]:80"), on("[0::1]:80", R"("reuse_port": true)"), 1);
  check(on("127.0.0.1:80", R"("listener_per_loop": true)"), on("127.0.0.1:80", R"("reuse_port": true)"), 0);
  check(on("127.0.0.1:0"), on("127.0.0.1:0"), 0);
  check(on("127.0.0.1:80"), on("127.0.0.2:80"), 0);
  check(on("[::]:80", R"("ipv6_only": true)"), on("0.0.0.0:80"), 0);
#ifdef __linux__
  check(on("127.0.0.1:80"), on("0.0.0.0:80"), 1);
  check(on("[::]:80", R"("ipv6_only": false)"), on("localhost:80"), 1);
#endif
  const fs::path file = folder.write("admin.json", R"({"servers": [{"listen": "127.0.0.1:7001"}], "admin": {}})");
  EXPECT_THAT(output_of({"check", file}, 1), HasSubstr("admin cannot listen on 127.0.0.1:7001, because servers[0]"));
}

}  // namespace operations_test
