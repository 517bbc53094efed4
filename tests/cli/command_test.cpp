#include <algorithm>
#include <deque>

#include <nlohmann/json.hpp>

#include <loopyard/plugin_choice.hpp>
#include <loopyard/version.hpp>

#include "client.hpp"
#include "serve.hpp"

namespace command_test {

using namespace sandbox;
using namespace std::string_literals;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

TEST_F(Serve, SaysWhatItChoseAndHowToTryItAndMapsNothingElse) {
  Command& server = start(R"(, "transport": ["warp", "poll"])");
  EXPECT_THAT(server.await("try: "), HasSubstr("nc -w1 127.0.0.1 " + std::to_string(port)));
  EXPECT_THAT(server.output(), says(R"(no transport called "warp")", "transport-poll.so", "2 loops, transport poll"));
  EXPECT_EQ(Client(port).echo("hello\n"), "hello\n");
  if (!can_see_mappings()) return;
  EXPECT_EQ(mapped("transport-", server.process()).size(), 1U);
  EXPECT_EQ(mapped("chooser-", server.process()).size(), 1U);
}

TEST_F(Serve, HoldsMoreConnectionsThanTheSoftLimitItInherited) {
  start("", R"(, "socket": {"listener_per_loop": true, "keep_alive": true, "backlog": 200})");
  std::deque<Client> clients;
  for (rlim_t i = 0; i < 2 * Command::soft_descriptor_limit; ++i) {
    ASSERT_EQ(clients.emplace_back(port).echo(std::to_string(i)), std::to_string(i));
  }
}

TEST_F(Serve, FramedEchoAnswersWholeFramesAndHangsUpOnOneTooLong) {
  start("", R"(, "service": "framed-echo", "options": {"max_body_bytes": 5})");
  const Client client(port);
  client.send("\0\0\0\5hello\0\0\0\0\0\0\0\3a"s);
  EXPECT_EQ(client.receive(13), "\0\0\0\5hello\0\0\0\0"s);
  client.send("bc");
  EXPECT_EQ(client.receive(7), "\0\0\0\3abc"s);
  client.send("\0\0\0\6toobig"s);
  EXPECT_EQ(client.receive(1), "");
}

TEST_F(Serve, APortInUseIsOneMessageAndAFailure) {
  start();
  const std::string address = "127.0.0.1:" + std::to_string(port);
  const std::string text = R"({"servers": [{"listen": "127.0.0.1:0"}, {"listen": ")" + address + "\"}]}";
  const std::string output = output_of({"serve", folder.write("second.json", text)}, 1);
  EXPECT_THAT(output, says("second.json:1: servers[1]", address, "in use"));
  EXPECT_THAT(output, ::testing::Not(HasSubstr("listening on")));
}

TEST_F(Serve, HangUpAppliesTheEditedManifestOrChangesNothing) {
  Command& server = start();
  const Client client(port);
  ASSERT_EQ(client.echo("one"), "one");

  write(R"(, "transport": "poll")");
  server.signal(SIGHUP);
  EXPECT_EQ(server.await("workers: transport "), loopyard::default_transport + " -> poll"s);
  EXPECT_EQ(client.echo("two"), "two");
  EXPECT_THAT(mapped("transport-"s + loopyard::default_transport, server.process()), IsEmpty());

  write(R"(, "cpus": [0])");
  server.signal(SIGHUP);
  EXPECT_THAT(server.await("nothing has changed"), says("groups.workers.cpus", "restart"));
  fs::remove(folder.path() / "engine.json");
  server.signal(SIGHUP);
  EXPECT_THAT(server.await("nothing has changed"), HasSubstr("No such file"));

  write(R"(, "transport": "poll")");
  server.signal(SIGHUP);
  EXPECT_THAT(server.await("applied "), HasSubstr("nothing to change"));
  EXPECT_EQ(client.echo("three"), "three");
}

class Stopping : public Serve {
 protected:
  /// Leaves the server with far more to send than the sockets hold, and all of it read.
  std::string back_up(std::optional<Client>& client) {
    start("", R"(, "service": "framed-echo", "socket": {"send_buffer_bytes": 131072})");
    const std::string frame = "\0\x80\0\0"s + std::string(std::size_t{8} << 20, 'x');
    client.emplace(port).send(frame);
    EXPECT_EQ(client->receive(4), frame.substr(0, 4));
    return frame.substr(4);
  }
};

TEST_F(Stopping, TerminateAndInterruptSendWhatIsQueuedAndExitWithZero) {
  for (const int number : {SIGTERM, SIGINT}) {
    std::optional<Client> client;
    const std::string owed = back_up(client);
    command->signal(number);
    command->await("draining");
    EXPECT_TRUE(client->receive(owed.size() + 1) == owed);
    client.reset();
    EXPECT_EQ(command->status(), 0) << command->output();
  }
}

TEST_F(Stopping, ASecondSignalCutsTheDrainShort) {
  std::optional<Client> client;
  back_up(client);
  command->signal(SIGTERM);
  command->await("draining");
  command->signal(SIGTERM);
  EXPECT_EQ(command->status(), 0) << command->output();
}

TEST_F(Serve, ABadManifestIsOneLineOfComplaintFromServeAndFromCheck) {
  const std::vector<std::array<std::string, 3>> mistakes{
      {R"(, "transport": "epol")", "", R"(no transport called "epol" (did you mean)"},
      {R"(, "chooser": {"name": "hash", "options": {"salt": 1}})", "", "takes no options"},
      {"", R"(, "service": "ecko")", R"(servers[0].service must be "echo" or "framed-echo")"},
      {"", R"(, "options": {"x": 1})", "servers[0].options"},
      {"}", "", "not valid JSON"},
  };
  for (const auto& mistake : mistakes) {
    for (const char* verb : {"serve", "check"}) {
      const std::string output = output_of({verb, write(mistake[0], mistake[1])}, 1);
      const std::string complaint = output.substr(std::min(output.find("loopyard: "), output.size()));
      EXPECT_THAT(complaint, says("engine.json:1", mistake[2]));
      EXPECT_EQ(std::ranges::count(complaint, '\n'), 1) << output;
    }
  }
  EXPECT_THAT(output_of({"serve", folder.write("idle.json", "{}")}, 1), HasSubstr("nothing to serve"));
}

TEST_F(Serve, CheckWarnsOfAFallbackThatIsNotThere) {
  EXPECT_THAT(output_of({"check", write(R"(, "transport": ["poll", "epol"])")}),
              says("warning", R"("epol")", "is valid"));
  EXPECT_THAT(output_of({"check", write(R"(, "transport": ["poll", "epoll"])")}), ::testing::Not(HasSubstr("warning")));
}

TEST(Check, AcceptsEachReadyManifestWhoseTransportIsUsableHere) {
  EXPECT_THAT(output_of({"check", MANIFEST_FOLDER "/echo.json"}), says("would listen on 127.0.0.1:7000", "is valid"));
  const auto plugins = nlohmann::json::parse(output_of({"plugins", "--json"}));
  for (const std::string name : {"epoll", "poll", "kqueue", "io_uring"}) {
    const bool usable = std::ranges::any_of(plugins, [&](auto& one) { return one["name"] == name && one["usable"]; });
    EXPECT_THAT(output_of({"check", MANIFEST_FOLDER "/" + name + ".json"}, usable ? 0 : 1),
                HasSubstr(usable ? "transport " + name : name));
  }
}

TEST(Plugins, ListsEachWithItsFileOrWhyItIsUnusable) {
  const Folder folder;
  const fs::path broken = folder.write("chooser-fixed.so", fixed_chooser("future"));
  EXPECT_THAT(output_of({"plugins", "--path", folder.path()}), says("transport-poll.so", broken, "rebuild"));

  std::map<std::string, nlohmann::json> by_name;
  for (const auto& one : nlohmann::json::parse(output_of({"plugins", "--json", "--path", folder.path()}))) {
    by_name[one.at("name")] = one;
  }
  EXPECT_EQ(by_name["poll"]["kind"], "transport");
  EXPECT_EQ(by_name["poll"]["usable"], true);
  EXPECT_EQ(by_name["fixed"]["usable"], false);
  EXPECT_EQ(by_name["fixed"]["file"], broken.string());
  EXPECT_THAT(by_name["fixed"]["why_not"].get<std::string>(), HasSubstr("ABI"));
}

TEST(Verify, PassesSoundPlugins) {
  EXPECT_THAT(output_of({"verify", BUNDLED_FOLDER "/transport-poll.so"}), says("pass  loads", " 0 failed"));
  EXPECT_THAT(output_of({"verify", BUNDLED_FOLDER "/chooser-power_of_two.so"}), HasSubstr(" 0 failed"));
}

TEST(Verify, ReportsAPluginThatIsWrongCrashesExitsOrHangs) {
  const Folder folder;
  const fs::path file = folder.write("chooser-fixed.so", fixed_chooser("first"));
  const std::map<std::string, std::string> symptoms{{"overreach", "FAIL"},
                                                    {"crash", "it crashed"},
                                                    {"exit", "ended the process with status 0"},
                                                    {"hang", "it hung"},
                                                    {"refuse", "FAIL  loads"}};
  for (const auto& symptom : symptoms) {
    const std::string options = nlohmann::json{{symptom.first, true}}.dump();
    EXPECT_THAT(output_of({"verify", file, "--options", options, "--timeout", symptom.first == "hang" ? "2" : "30"}, 1),
                HasSubstr(symptom.second));
  }
  EXPECT_THAT(output_of({"verify", folder.write("notes.txt", "")}, 1), HasSubstr("is not a plugin"));
  EXPECT_THAT(output_of({"verify", folder.path() / "chooser-hash.so"}, 1), HasSubstr("no file"));
}

TEST(Usage, HelpAndVersionSucceedAndMisuseDoesNot) {
  EXPECT_THAT(output_of({"--help"}), says("serve", "check", "plugins", "verify"));
  EXPECT_EQ(output_of({"--version"}), "loopyard " + std::string(loopyard::version()) + "\n");
  EXPECT_THAT(output_of({}, 2), HasSubstr("loopyard [OPTIONS]"));
  EXPECT_THAT(output_of({"serve"}, 2), HasSubstr("MANIFEST"));
  EXPECT_THAT(output_of({"srve", "engine.json"}, 2), says(R"("srve" is not a command)", "serve"));
}

}  // namespace command_test
