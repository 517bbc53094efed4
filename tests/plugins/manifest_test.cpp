#include <random>

#include <nlohmann/json.hpp>

#include <loopyard/manifest.hpp>

#include "sandbox.hpp"

namespace manifest_test {

using namespace loopyard;
using namespace sandbox;
using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr std::string_view every_key = R"({
  "plugin_paths": ["mine", "/opt/plugins"],
  "groups": {
    "workers": {
      "threads": 3, "transport": ["io_uring", {"name": "epoll", "options": {"b": [1.5, null], "a": "é"}}],
      "chooser": {"name": "hash"}, "io_ratio": 70, "max_pending_tasks": 100, "rebuild_threshold": 0, "cpus": [0, 1],
      "select_strategy": {"name": "adaptive", "options": {"spin_us": 20}},
      "rejection_handler": {"name": "backoff", "options": {"retries": 3, "pause_ms": 5}}
    },
    "boss": {"threads": 1},
    "blocking": {"threads": 2, "transport": "none"}
  },
  "servers": [{
    "listen": "unix:run/echo.sock", "service": "framed-echo", "boss": "boss", "options": {"max_body_bytes": 9},
    "socket": {"backlog": 7, "listener_per_loop": true, "no_delay": false, "send_buffer_bytes": 4096,
               "high_water_mark": 1000, "max_queued_bytes": 2000, "stall_timeout_ms": 0, "close_grace_ms": 30,
               "pause_when_backed_up": false}
  }]
})";

std::string why_not(std::string_view text) {
  return refusal([&] { return Manifest::from_json(text); });
}

void expect_every_key(const Manifest& manifest, const fs::path& folder) {
  EXPECT_THAT(manifest.plugin_paths, ElementsAre(folder / "mine", "/opt/plugins"));
  ASSERT_EQ(manifest.groups.size(), 3U);
  const GroupEntry& workers = manifest.groups[0];
  EXPECT_EQ(workers.name, "workers");
  EXPECT_EQ(workers.options.threads, 3);
  EXPECT_EQ(workers.options.transport, (TransportChoice{"io_uring", {"epoll", R"({"a":"é","b":[1.5,null]})"}}));
  EXPECT_EQ(workers.options.chooser, PluginChoice("hash"));
  EXPECT_EQ(workers.options.io_ratio, 70);
  EXPECT_EQ(workers.options.max_pending_tasks, 100);
  EXPECT_EQ(workers.options.rebuild_threshold, 0);
  EXPECT_THAT(workers.options.cpus, ElementsAre(0, 1));
  EXPECT_EQ(workers.options.select_strategy.decide({.idle_for = 19us}), Select::poll);
  EXPECT_EQ(workers.options.select_strategy.decide({.idle_for = 21us}), Select::block);
  EXPECT_TRUE(workers.options.rejection_handler);
  EXPECT_EQ(workers.rejection_handler, "backoff (3 retries, 5 ms apart)");
  EXPECT_FALSE(manifest.groups[2].has_transport());

  ASSERT_EQ(manifest.servers.size(), 1U);
  const ServerEntry& server = manifest.servers[0];
  EXPECT_EQ(server.listen, "unix:" + (folder / "run/echo.sock").string());
  EXPECT_EQ(server.service, "framed-echo");
  EXPECT_EQ(server.boss, "boss");
  EXPECT_EQ(server.workers, "workers");
  EXPECT_EQ(server.options, R"({"max_body_bytes":9})");
  EXPECT_EQ(server.backlog, 7);
  EXPECT_TRUE(server.listener_per_loop);
  EXPECT_THAT(server.socket_options,
              ElementsAre(std::pair(SocketOption::no_delay, 0), std::pair(SocketOption::send_buffer_bytes, 4096)));
  EXPECT_EQ(server.channel_options.low_water_mark, 500U);
  EXPECT_EQ(server.channel_options.high_water_mark, 1000U);
  EXPECT_EQ(server.channel_options.max_queued_bytes, 2000U);
  EXPECT_EQ(server.channel_options.stall_timeout, 0ms);
  EXPECT_EQ(server.channel_options.close_grace, 30ms);
  EXPECT_EQ(server.channel_options.pause_when_backed_up, false);
}

TEST(ManifestReading, ReadsEveryKeyHoweverAnEditorSavedIt) {
  const Folder folder;
  for (const std::string_view ending : {"\n", "\r\n", "\r", " // a \"comment\", {\r\n", "/* and\nanother */"}) {
    for (std::string text : {"", "\xEF\xBB\xBF"}) {
      for (const char letter : every_key) text += letter == '\n' ? ending : std::string_view(&letter, 1);
      SCOPED_TRACE(text);
      expect_every_key(Manifest::from_file(folder.write("engine.json", text)), folder.path());
    }
  }
}

TEST(ManifestReading, EveryKeyHasADefault) {
  EXPECT_TRUE(Manifest::from_json("{}").groups.empty());
  const Manifest bare = Manifest::from_json(R"({"servers": [{}]})");
  EXPECT_EQ(bare.groups.at(0).name, "workers");
  EXPECT_EQ(bare.servers.at(0).listen, "127.0.0.1:7000");
  EXPECT_EQ(bare.servers.at(0).service, "echo");
  EXPECT_EQ(Manifest::from_json(R"({"groups": {"io": {}}, "servers": [{}]})").servers.at(0).boss, "io");
  EXPECT_FALSE(bare.admin);
  EXPECT_EQ(Manifest::from_json(R"({"admin": {}})").admin.value().listen, "127.0.0.1:7001");
}

TEST(ManifestReading, AMistakeNamesTheFileTheLineAndThePlace) {
  const Folder folder;
  const fs::path file = folder.write("engine.json", "{\r\n  \"groups\": {\"w\": {\n  // two\n \"cpus\": [0,\n-1\n]}}}");
  EXPECT_EQ(refusal([&] { return Manifest::from_file(file); }),
            file.string() + ":5: groups.w.cpus[1] must be a whole number from 0 to 65535, not -1");
}

TEST(ManifestReading, AMistakeSaysWhatWouldBeRight) {
  const auto group = [](const std::string& body) { return R"({"groups": {"w": {)" + body + "}}}"; };
  const auto server = [](const std::string& body) { return R"({"servers": [{)" + body + "}]}"; };
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "is empty"},
      {"[]", "the manifest must be an object, not an empty list"},
      {"{} {}", ":1:4: not valid JSON"},
      {"{\n\"groups\": {", ":2:12: not valid JSON: unexpected end of input"},
      {R"({"servers": [{},]})", "Remove the last comma"},
      {"{'groups': {}}", "double quotes"},
      {"# mine\n{}", "Comments start with //"},
      {std::string("{}\n\0{", 5), ":2: there is a NUL byte"},
      {std::string("\xFF\xFE{\0}\0", 6), "UTF-16; save it as UTF-8"},
      {"{\"caf\xE9\": 1}", "Save the file as UTF-8"},
      {R"({"plugin_paths": ["my\plugins"]})", "Write / in a path"},
      {R"({"plugin_paths": ["my\unit"]})", "Write / in a path"},
      {"{\"groups\": {},\n\"groups\": {}}", R"(:2: the key "groups" is repeated; it is also on line 1)"},
      {R"({"group": {}})", R"(unknown key "group" (did you mean "groups"?))"},
      {nlohmann::json{{"servers", std::vector(1025, nlohmann::json::object())}}.dump(), "more than 1024 entries"},
      {R"({"groups": []})", "groups must be an object"},
      {R"({"groups": {"": {}}})", "needs a name"},
      {R"({"plugin_paths": "mine"})", "plugin_paths must be a list"},
      {R"({"plugin_paths": [""]})", "plugin_paths[0] must be a folder's path"},
      {group(R"("Thread": 1)"), R"(groups.w has an unknown key "Thread" (did you mean "threads"?))"},
      {group(R"("threads": -1)"), "threads must be a whole number from 0 to 4096, not -1"},
      {group(R"("threads": 2.7)"), "not 2.7"},
      {group(R"("threads": "4")"), R"(not "4")"},
      {group(R"("threads": null)"), "not null"},
      {group(R"("threads": 4294967297)"), "not 4294967297"},
      {group(R"("threads": 1e999)"), "number overflow"},
      {group(R"("io_ratio": 0)"), "from 1 to 100"},
      {group(R"("transport": [])"), "at least one"},
      {group(R"("transport": 5)"), "must be a name, or {"},
      {group(R"("transport": "none")"), R"(needs "threads")"},
      {group(R"("transport": ["epoll", "none"])"), "transport[1] is \"none\", which must stand alone"},
      {group(R"("chooser": {"options": {}})"), R"(chooser needs a "name")"},
      {group(R"("chooser": {"name": "a", "options": 1})"), "chooser.options must be an object"},
      {group(R"("chooser": {"name": "a", "options": {"x": 1, "x": 2}})"), "repeated"},
      {group(R"("select_strategy": "busy")"), R"("block", "busy_wait" or "adaptive", not "busy")"},
      {group(R"("select_strategy": {"name": "block", "options": {"spin_us": 1}})"), "It takes none"},
      {group(R"("rejection_handler": {"name": "backoff", "options": {"retries": 0}})"), "options.retries must be"},
      {server(R"("listen": 7000)"), R"(servers[0].listen must be an address such as "127.0.0.1:7000")"},
      {server(R"("listen": "127.0.0.1:70000")"), "servers[0].listen is wrong"},
      {server(R"("boss": "worker")"), R"(did you mean "workers")"},
      {server(R"("socket": {"no_delay": 1})"), "socket.no_delay must be true or false"},
      {server(R"("socket": {"high_water_mark": 10, "low_water_mark": 11})"), "from 0 to 10, not 11"},
      {R"({"groups": {"a": {}, "b": {}}, "servers": [{}]})", R"(needs "workers" to name one of the groups a and b)"},
      {server(R"("max_connections": -1)"), "servers[0].max_connections must be a whole number from 0"},
      {R"({"admin": "127.0.0.1:7001"})", "admin must be an object"},
      {R"({"admin": {"listen": "7001"}})", "admin.listen is wrong"},
      {R"({"admin": {"lame_duck": 5}})", R"(did you mean "lame_duck_ms")"},
      {R"({"limits": {"max_queued_bytes": "1GiB"}})", "limits.max_queued_bytes must be a whole number"},
      {R"({"limits": {"max_queued_bytes": 64}})", "limits.max_queued_bytes counts bytes"},
      {R"({"servers": [{"workers": 4}]})", "servers[0].workers must be the name of a group"},
      {R"({"groups": {}, "servers": [{}]})", "needs a group that has a transport"},
  };
  for (const auto& mistake : cases) EXPECT_THAT(why_not(mistake.first), says("<manifest>", mistake.second));
}

TEST(ManifestReading, SizeAndDepthAreLimitedExactly) {
  const Folder folder;
  std::string padded = "{}" + std::string(1024 * 1024 - 2, ' ');
  EXPECT_NO_THROW(static_cast<void>(Manifest::from_file(folder.write("full.json", padded))));
  EXPECT_THAT(refusal([&] { return Manifest::from_file(folder.write("over.json", padded + " ")); }),
              HasSubstr("over.json is over 1 MiB"));

  const auto nested = [](std::size_t depth) {
    const std::string text = R"({"mine":)" + std::string(depth - 1, '[') + std::string(depth - 1, ']') + "}";
    return Manifest::from_json(text, {"mine"});
  };
  EXPECT_EQ(nested(64).sections.at("mine").size(), 126U);
  EXPECT_THAT(refusal([&] { return nested(65); }), HasSubstr("more than 64 deep"));
  EXPECT_THAT(refusal([&] { return nested(400'000); }), HasSubstr("more than 64 deep"));
}

TEST(ManifestReading, WhatCannotBeReadSaysWhy) {
  const Folder folder;
  EXPECT_THAT(refusal([&] { return Manifest::from_file(folder.path() / "absent.json"); }),
              says("absent.json", "No such file"));
  EXPECT_THAT(refusal([&] { return Manifest::from_file(folder.path()); }), says(folder.path(), "directory"));
}

TEST(ManifestReading, AnyDamageIsReadOrRefusedInOneShortLine) {
  std::mt19937 random(1);
  int refused = 0;
  for (int round = 0; round < 2000; ++round) {
    std::string text(every_key);
    text.replace(random() % text.size(), random() % 4, random() % 2, static_cast<char>(random()));
    const std::string message = why_not(text);
    refused += message.starts_with("<manifest>:") ? 1 : 0;
    ASSERT_EQ(message.find('\n'), std::string::npos) << message;
    ASSERT_LT(message.size(), 600U) << message;
  }
  EXPECT_GT(refused, 1000);
}

}  // namespace manifest_test
