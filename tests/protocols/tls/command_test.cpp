#include "command.hpp"

#include <cstdio>

#include "tls_test.hpp"

namespace tls_test {

/// Runs a shell line to its end, and gives its two outputs and then its status.
std::string shell(const std::string& line) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> output(
      ::popen(("(" + line + ") 2>&1; echo \"[status $?]\"").c_str(), "r"), ::pclose);
  std::string text;
  for (int letter = 0; output && (letter = std::fgetc(output.get())) != EOF;) text += static_cast<char>(letter);
  return text;
}

class ServeTls : public loopyard::testing::TransportTest, protected Certificates {
 protected:
  static std::string server(const std::string& more = "", const std::string& name = "server",
                            const std::string& more_tls = "") {
    return R"({"listen": "127.0.0.1:0", "tls": {"certificate": ")" + name + R"(.pem", "key": ")" + name + ".key\"" +
           more_tls + "}" + more + "}";
  }

  std::string write(const std::string& servers, const std::string& transport_name = GetParam()) {
    return folder.write("engine.json", R"({"groups": {"workers": {"threads": 2, "transport": ")" + transport_name +
                                           R"("}}, "servers": [)" + servers + "], " + patient_limits + "}");
  }

  void start(const std::string& servers) {
    command.emplace(std::vector<std::string>{"serve", write(servers)});
    port = command->await("TLS listening on 127.0.0.1:");
  }

  /// Says hello, and leaves when the echo has come or the server has gone.
  [[nodiscard]] std::string s_client(const std::string& options = "") const {
    return shell("cd " + folder.path().string() + "; rm -f in; mkfifo in; exec 3<>in; echo hello >&3; " +
                 "timeout 30 openssl s_client -connect 127.0.0.1:" + port + " -CAfile root.pem -verify_return_error " +
                 "-verify_hostname localhost " + options + " <in 2>&1 3>&- | " +
                 "while read -r line; do echo \"$line\"; [ \"$line\" != hello ] || echo Q >&3; done");
  }

  /// A busy machine adds nothing to the log.
  static constexpr const char* patient_limits = R"("limits": {"max_blocked_time_ms": 30000})";

  std::optional<sandbox::Command> command;
  std::string port;
};
LOOPYARD_ON_TRANSPORTS(ServeTls, "epoll", "io_uring");

TEST_P(ServeTls, OpensslConnectsAndResumesWithEitherVersionButNothingOlder) {
  static_cast<void>(issue("client", "DNS:client.test"));
  start(server("", "server", R"(, "alpn": ["echo"], "client_ca": "intermediate.pem")"));
  for (const std::string minor : {"2", "3"}) {
    const std::string options = "-cert client.pem -key client.key -alpn h2,echo -tls1_" + minor;
    EXPECT_THAT(s_client(options + " -sess_out ticket"),
                says("New, TLSv1." + minor, "ALPN protocol: echo", "\nhello\n"));
    EXPECT_THAT(s_client(options + " -sess_in ticket"), says("Reused, TLSv1." + minor, "\nhello\n"));
  }
  EXPECT_THAT(s_client(), says("alert certificate required"));
  EXPECT_THAT(s_client("-tls1_1 -cipher DEFAULT@SECLEVEL=0"), says("alert protocol version"));
}

TEST_P(ServeTls, SighupSwapsTransportAndCertificatesOrNothingWhileAClientCarriesOn) {
  static_cast<void>(issue("second", "DNS:localhost"));
  start(server() + "," + server("", "second"));
  const auto heard = folder.path() / "heard";
  const std::string client = "timeout 60 openssl s_client -brief -connect 127.0.0.1:" + port + " >" + heard.string();
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> lasting(::popen((client + " 2>&1").c_str(), "w"), ::pclose);
  const auto echoes = [&](const std::string& line) {
    std::fputs(line.c_str(), lasting.get());
    std::fflush(lasting.get());
    return run_until([&] { return sandbox::read_file(heard).ends_with(line); }, 30s);
  };
  ASSERT_TRUE(echoes("before\n"));

  static_cast<void>(issue("renewed", "DNS:localhost"));
  write(server("", "renewed") + "," + server("", "absent"), "poll");
  command->signal(SIGHUP);
  EXPECT_THAT(command->await("nothing has changed: "), says("servers[1].tls", "absent.pem"));
  write(server("", "renewed") + R"(, {"listen": "127.0.0.1:0"})", "poll");
  command->signal(SIGHUP);
  EXPECT_THAT(command->await("nothing has changed: "), says("servers[1].tls needs a restart"));
  EXPECT_THAT(s_client(), ::testing::ContainsRegex("subject=CN ?= ?server"));

  write(server("", "renewed") + "," + server("", "second"), "poll");
  command->signal(SIGHUP);
  EXPECT_THAT(command->await("workers"), says(GetParam(), "poll"));
  command->await("applied");
  EXPECT_THAT(s_client(), ::testing::ContainsRegex("subject=CN ?= ?renewed"));
  EXPECT_TRUE(echoes("after\n"));
  command->signal(SIGTERM);
  EXPECT_EQ(command->status(), 0);
}

TEST_P(ServeTls, CurlPostsThroughAProxyHeaderAndTlsAcrossASwap) {
  const std::string entry =
      server(R"(, "service": "http", "proxy_protocol": true)", "server", R"(, "alpn": ["http/1.1"])");
  start(entry);
  const std::string body = numbered_bytes(600'000);
  const std::string curl = "curl -sS -m 30 --noproxy '*' --cacert " + root.files.certificate.string() +
                           " --data-binary @" + folder.write("body", body).string() + " https://127.0.0.1:" + port +
                           "/echo";
  EXPECT_TRUE(shell(curl + " --haproxy-protocol") == body + "[status 0]\n");
  write(entry, "poll");
  command->signal(SIGHUP);
  EXPECT_TRUE(shell(curl + " --haproxy-protocol --tls-max 1.2") == body + "[status 0]\n");
  command->await("applied");
  EXPECT_THAT(shell(curl), says("[status 35]")) << "the header is not optional";
  EXPECT_THAT(shell(curl + " --haproxy-protocol --cacert " + Certificate(folder, "other").files.certificate.string()),
              says("[status 60]"));
  command->signal(SIGTERM);
  EXPECT_EQ(command->status(), 0);
  EXPECT_THAT(command->output(), ::testing::Not(says("warning"))) << "no peer may fill the log";
}

TEST_P(ServeTls, AProxyContactsItsUpstreamOnlyForAClientThatHasShakenHands) {
  const auto accepted = std::make_shared<std::atomic<int>>(0);
  const PipelineInitializer count_and_echo = [accepted](Pipeline& pipeline) {
    ++*accepted;
    pipeline.emplace_back<Witness>(std::make_shared<End>(), echo);
  };
  const Server upstream = ServerBootstrap(group()).child_pipeline(count_and_echo).bind("127.0.0.1:0").get();
  static_cast<void>(issue("client", "DNS:client.test"));
  start(server(R"(, "service": "proxy", "options": {"upstreams": [")" + upstream.local_address().to_string() + "\"]}",
               "server", R"(, "client_ca": "intermediate.pem")"));
  EXPECT_THAT(s_client(), says("alert certificate required"));
  EXPECT_THAT(s_client("-cert client.pem -key client.key"), says("\nhello\n"));
  EXPECT_EQ(*accepted, 1);
}

TEST(ReadyTlsManifest, WorksAfterTheLineInItsCommentWhichTheErrorGivesToo) {
  const sandbox::Folder folder;
  const std::string text = sandbox::read_file(MANIFEST_FOLDER "/tls.json");
  const std::string check = LOOPYARD_COMMAND " check " + folder.write("tls.json", text).string();
  const std::string comment = text.substr(text.find("openssl req"));
  const std::string line = comment.substr(0, comment.find('\n'));
  EXPECT_THAT(shell(check), says("servers[0].tls", "No such file", line.substr(0, line.find("key.pem")), "[status 1]"));
  ASSERT_THAT(shell("cd " + folder.path().string() + " && " + line), says("[status 0]"));
  EXPECT_THAT(shell(check), says("echo with TLS would listen", "is valid"));

  std::filesystem::remove(folder.path() / "certificate.pem");
  EXPECT_THAT(shell(check), ::testing::Not(says("openssl req"))) << "it would overwrite the key";
  EXPECT_THAT(shell(LOOPYARD_COMMAND " check " MANIFEST_FOLDER "/proxy_protocol.json"),
              says("with the PROXY protocol"));
}

}  // namespace tls_test
