#include <sys/stat.h>

#include <algorithm>
#include <stdexcept>

#include <loopyard/engine.hpp>
#include <loopyard/group_host.hpp>
#include <loopyard/testing/fake_loops.hpp>

#include "loader/private_copy.hpp"
#include "sandbox.hpp"

extern "C" const loopyard::PluginDescriptor linked_fixed_chooser;

namespace loader_test {

using namespace loopyard;
using namespace sandbox;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;

class Loader : public ::testing::Test {
 protected:
  fs::path install(std::string_view bytes) { return folder.write("chooser-fixed.so", bytes); }
  std::shared_ptr<Chooser> load(const PluginChoice& choice = "fixed") { return plugins.chooser(choice, 4); }

  std::string why_not(const PluginChoice& choice = "fixed") {
    return refusal([&] { return load(choice); });
  }

  static std::size_t pick(Chooser& chooser) { return chooser.choose(loopyard::testing::FakeLoops(4), {}); }

  Folder folder;
  std::string warnings;
  Engine engine{{.plugin_paths = {folder.path()}, .log_sink = [this](LogLevel, auto line) { warnings += line; }}};
  PluginSource& plugins = engine.plugin_source();
};

class Unloading : public Loader {
  void SetUp() override {
    if (!can_see_mappings()) GTEST_SKIP() << "this system has no /proc/self/maps";
  }
};

TEST_F(Unloading, MapsOnlyWhatWasAskedForUntilItsLastInstanceDies) {
  auto first = load("round_robin");
  auto second = load("round_robin");
  EXPECT_THAT(mapped("chooser-"), SizeIs(1));
  EXPECT_THAT(mapped("transport-"), IsEmpty());
  first.reset();
  EXPECT_THAT(mapped("chooser-round_robin"), SizeIs(1));
  second.reset();
  EXPECT_THAT(mapped("chooser-"), IsEmpty());
}

TEST_F(Unloading, EveryBundledPluginCanBeListedAndLeavesMemory) {
  const std::vector<PluginInfo> found = engine.plugins();
  EXPECT_GE(found.size(), 3U);
  EXPECT_THAT(mapped("chooser-"), IsEmpty());
  EXPECT_THAT(mapped("transport-poll"), IsEmpty());
  EXPECT_EQ(warnings, "");
}

TEST_F(Unloading, AChangedFileRunsItsNewCodeWhileOldInstancesKeepTheirs) {
  const fs::path file = install(fixed_chooser("first"));
  const auto written = fs::last_write_time(file);
  auto old = load();
  install(fixed_chooser("second"));
  fs::last_write_time(file, written);

  const auto fresh = load();
  EXPECT_EQ(pick(*old), 0U);
  EXPECT_EQ(pick(*fresh), 1U);
  EXPECT_THAT(mapped("chooser-fixed"), SizeIs(2));
  old.reset();
  EXPECT_THAT(mapped("chooser-fixed"), SizeIs(1));
}

TEST_F(Unloading, ManyReloadsLeaveNoMappingAndNoDescriptor) {
  const auto descriptors = [] { return std::distance(fs::directory_iterator("/proc/self/fd"), {}); };
  const std::array builds{fixed_chooser("first"), fixed_chooser("second")};
  const auto before = descriptors();
  std::shared_ptr<Chooser> running;
  for (std::size_t round = 0; round < 200; ++round) {
    install(builds[round % 2]);
    running = load();
    ASSERT_EQ(pick(*running), round % 2);
  }
  running.reset();
  EXPECT_THAT(mapped("chooser-fixed"), IsEmpty());
  EXPECT_EQ(descriptors(), before);
}

TEST_F(Unloading, ALibraryThatCannotUnloadIsReportedAndDoesNotMaskItsSuccessor) {
  const std::size_t before = mapped("chooser-fixed").size();
  std::thread([&] {  // Its thread_local pins the library until this thread ends.
    install(fixed_chooser("sticky"));
    load().reset();
    ASSERT_THAT(mapped("chooser-fixed"), SizeIs(before + 1));
    EXPECT_THAT(warnings, says("chooser-fixed.so stays in memory", "thread_local"));
    install(fixed_chooser("second"));
    EXPECT_EQ(pick(*load()), 1U);
  })
      .join();
}

TEST_F(Unloading, ADependencyThatMustStayOutlivesItsPlugin) {
  install(fixed_chooser("dependent"));
  load().reset();
  EXPECT_THAT(mapped("chooser-fixed"), IsEmpty());
  EXPECT_THAT(mapped("fixture-dependency"), SizeIs(1));
}

// In a process of its own, since it leaves a plugin mapped for good.
TEST_F(Unloading, APluginThatMustStayIsMappedOnceForAllEngines) {
  const auto load_thrice = [] {
    for (int round = 0; round < 3; ++round) {
      const Engine other({.plugin_paths = {FIXTURE_FOLDER "/resident"}});
      other.plugin_source().chooser("fixed", 1).reset();
    }
    return static_cast<int>(mapped("chooser-fixed").size());
  };
  EXPECT_EXIT((fs::remove(folder.path()), ::_exit(load_thrice())), ::testing::ExitedWithCode(1), "");
}

TEST_F(Loader, OverwritingOrDeletingALoadedFileHarmsNothing) {
  const fs::path file = install(fixed_chooser("second"));
  const auto running = load();
  install("");
  EXPECT_EQ(pick(*running), 1U);
  EXPECT_THAT(why_not(), HasSubstr("cut short"));
  fs::remove(file);
  EXPECT_EQ(pick(*running), 1U);
}

TEST_F(Loader, AnInstanceMayOutliveItsEngine) {
  install(fixed_chooser("second"));
  const auto running = load();
  engine = Engine();
  EXPECT_EQ(pick(*running), 1U);
}

#ifndef __APPLE__
TEST_F(Loader, RefusesAFileCutShortOrHalfCopiedAtAnyPoint) {
  const std::string whole = fixed_chooser("first");
  for (std::size_t size = 0; size < whole.size() - 64; size += size < 200 ? 7 : whole.size() / 100) {
    std::string part = whole.substr(0, size);
    install(part);
    ASSERT_THAT(why_not(), says("chooser-fixed.so is cut short")) << size;
    part.resize(whole.size());  // A copy that reserved its space first.
    install(part);
    ASSERT_THAT(why_not(), ::testing::StartsWith((folder.path() / "chooser-fixed.so").string())) << size;
  }
  install(whole.substr(0, whole.size() - 1));
  EXPECT_THAT(why_not(), HasSubstr("cut short"));
}

TEST_F(Loader, RefusesAFileForAnotherProcessor) {
  std::string bytes = fixed_chooser("first");
  ++bytes[18];  // e_machine
  install(bytes);
  EXPECT_THAT(why_not(), HasSubstr("another processor"));
}

TEST_F(Loader, NamesTheLibraryThatAPluginLacks) {
  std::string bytes = fixed_chooser("dependent");
  bytes.replace(bytes.find("libfixture-dependency"), 10, "libmissing");
  const fs::path file = install(bytes);
  EXPECT_THAT(why_not(), says(file.string() + " cannot be loaded: ", "libmissing-dependency", "Install"));
  EXPECT_THAT(why_not(), ::testing::Not(HasSubstr("boost")));
}

TEST_F(Loader, RefusesWhatIsNoPlugin) {
  const fs::path file = install("#!/bin/sh\n");
  EXPECT_THAT(why_not(), says(file, "no shared library"));
  install(read_file(FIXTURE_FOLDER "/libfixture-dependency.so"));
  EXPECT_THAT(why_not(), says(file, "is not a plugin", "LOOPYARD_CHOOSER_PLUGIN"));
  fs::remove(file);
  ASSERT_EQ(::mkfifo(file.c_str(), 0600), 0);
  EXPECT_THAT(why_not(), says(file, "no regular file"));
  fs::remove(file);
  fs::create_symlink("nowhere", file);
  EXPECT_THAT(why_not(), says("cannot read", file));
}
#endif

TEST_F(Loader, RefusesAnotherAbiOrToolchain) {
  const fs::path file = install(fixed_chooser("future"));
  EXPECT_THAT(why_not(), says(file, "ABI " + std::to_string(plugin_abi + 1), "rebuild"));
  PluginDescriptor foreign = linked_fixed_chooser;
  foreign.toolchain = "another-c++";
  EXPECT_THAT(refusal([&] { engine.add_plugin(foreign); }), says("another-c++", plugin_toolchain));
}

TEST_F(Loader, RefusesTheWrongKindOrName) {
  install(bundled_plugin("transport-poll.so"));
  EXPECT_THAT(why_not(), says(R"(holds the transport "poll", not the chooser "fixed")", "transport-poll.so"));
  install(bundled_plugin("chooser-round_robin.so"));
  EXPECT_THAT(why_not(), says(R"(holds the chooser "round_robin")"));
  EXPECT_THAT(why_not("poll"), says(R"(no chooser called "poll": that is a transport)"));
}

TEST_F(Loader, RefusesAFileOrFolderThatEveryoneCanWrite) {
  const Folder elsewhere;
  const fs::path file = elsewhere.write("chooser-fixed.so", fixed_chooser("first"));
  const fs::path link = folder.path() / "chooser-fixed.so";
  fs::create_symlink(file, link);
  for (const fs::path& path : {link, folder.path(), elsewhere.path()}) {
    fs::permissions(path, fs::perms::others_write, fs::perm_options::add);
    EXPECT_THAT(why_not(), says("world-writable", "chmod o-w " + path.string()));
    fs::permissions(path, fs::perms::others_write, fs::perm_options::remove);
  }
  EXPECT_EQ(pick(*load()), 0U);
}

TEST_F(Loader, AnUnknownNameGetsTheNearestAndWhereWasSearched) {
  EXPECT_THAT(why_not("round-robbin"), says(R"(did you mean "round_robin")", folder.path(), "/loopyard", "hash"));
  EXPECT_THAT(why_not("zzz"), ::testing::Not(HasSubstr("did you mean")));
}

TEST_F(Loader, APluginInAFolderThatIsNotSearchedGetsTheRemedy) {
  folder.write("build/chooser-fixed.so", fixed_chooser("first"));
  EXPECT_THAT(why_not(), says("Add the folder of chooser-fixed.so to plugin_paths"));
  EXPECT_THAT(why_not("round-robbin"), ::testing::Not(HasSubstr("Add the folder")));
}

TEST_F(Loader, APluginPathThatIsNoFolderSaysWhy) {
  const auto warning_for = [&](const std::string& path) {
    warnings.clear();
    engine.apply(folder.write("engine.json", R"({"plugin_paths": [")" + path + R"("]})"));
    return warnings;
  };
  install(fixed_chooser("first"));
  EXPECT_THAT(warning_for("chooser-fixed.so"), says("is a file; name its folder"));
  EXPECT_THAT(warning_for(R"(out\\plugins)"), says("separate its parts with /"));
  EXPECT_THAT(warning_for(R"(out\release)"), says(R"(out\release)", "separate its parts with /"));
  EXPECT_THAT(warning_for("absent"), ::testing::EndsWith("which is no folder"));
}

TEST_F(Loader, AMissingKqueueSaysHowToGetIt) {
  if (fs::exists(BUNDLED_FOLDER "/transport-kqueue.so")) GTEST_SKIP() << "this build has kqueue";
  EXPECT_THAT(refusal([&] { return plugins.transport("kqueue"); }), HasSubstr("install libkqueue and rebuild"));
}

TEST_F(Loader, NeitherANameNorTheWorkingDirectoryLeadsOutOfTheSearchPath) {
  folder.write("chooser-x/fixed.so", fixed_chooser("first"));
  EXPECT_THAT(why_not("x/fixed"), says("no chooser called", "plugin_paths"));

  install(fixed_chooser("first"));
  const fs::path home = fs::current_path();
  fs::current_path(folder.path());
  EXPECT_THAT(refusal([] { return Engine().plugin_source().chooser("fixed", 1); }), HasSubstr("no chooser called"));
  fs::current_path(home);
}

TEST_F(Loader, AnEarlierFolderHidesALaterOneEvenWithABrokenFile) {
  const fs::path file = folder.write("chooser-hash.so", "broken");
  EXPECT_THAT(why_not("hash"), says(file));
  std::vector<PluginInfo> found = engine.plugins();
  std::erase_if(found, [](const PluginInfo& info) { return info.name != "hash"; });
  ASSERT_THAT(found, SizeIs(2));
  EXPECT_FALSE(found[0].usable);
  EXPECT_EQ(found[0].file, file);
  EXPECT_EQ(found[1].why_not, "hidden by " + file.string());
}

TEST_F(Loader, APluginsRefusalAndBadOptionsBecomeMessages) {
  install(fixed_chooser("first"));
  EXPECT_EQ(why_not({"fixed", R"({"refuse": true})"}), R"(chooser "fixed" refused: it was told to)");
  EXPECT_THAT(why_not({"fixed", "[1]"}), HasSubstr("must be a JSON object"));
  EXPECT_THAT(why_not({"fixed", "{"}), says(R"(options of "fixed")", "not valid JSON"));
  EXPECT_THAT(why_not({"auto_scale", R"({"window": 1})"}), says(R"(no option "window")", "window_ms"));
  for (const std::string value : {"-1", "2.5", "5", R"("2")", "18446744073709551615"}) {
    EXPECT_THAT(why_not({"auto_scale", R"({"max_loops": )" + value + "}"}), says("from 1 to 4, not " + value));
  }
}

TEST_F(Loader, APluginsSourceCanBeLinkedIntoTheProgramAheadOfAnyFile) {
  install(fixed_chooser("first"));
  engine.add_plugin(linked_fixed_chooser);
  EXPECT_EQ(pick(*load()), 2U);
  EXPECT_THAT(refusal([&] { engine.add_plugin(linked_fixed_chooser); }), HasSubstr("already"));
}

struct Idle : TransportProvider {
  explicit Idle(const ProviderSetup& /*setup*/) {}
  Transport* create(const TransportSetup& /*setup*/, Reason& /*reason*/) noexcept override { return nullptr; }
};

struct Denied : Idle {
  using Idle::Idle;
  static void probe() { throw std::runtime_error("the system forbids it"); }
};

struct Simulated : Idle, Simulator {
  using Idle::Idle;
  Simulator* simulator() noexcept override { return this; }
  [[nodiscard]] TimePoint now() const noexcept override { return {}; }
  void join(SteppedLoop& /*loop*/) noexcept override {}
  void leave(SteppedLoop& /*loop*/) noexcept override {}
  bool step(TimePoint /*limit*/) noexcept override { return false; }
};

TEST_F(Loader, AFailedProbeSaysWhyAPluginIsUnusable) {
  engine.add_transport<Denied>("denied");
  EXPECT_THAT(refusal([&] { return plugins.transport("denied"); }), says("unusable here: the system forbids it"));
  const std::vector<PluginInfo> found = engine.plugins();
  const auto denied = std::ranges::find(found, "denied", &PluginInfo::name);
  ASSERT_NE(denied, found.end());
  EXPECT_FALSE(denied->usable);
  EXPECT_EQ(denied->why_not, "the system forbids it");
}

TEST_F(Loader, AnEngineHasOneProviderForANameAndOptions) {
  engine.add_transport<Idle>("idle");
  const auto provider = plugins.transport({"idle", R"({"a": 1, "b": 2})"});
  EXPECT_EQ(plugins.transport({"idle", R"({ "b":2,"a":1 })"}), provider);
  EXPECT_NE(plugins.transport("idle"), provider);
  const auto poll = plugins.transport("poll");
  EXPECT_EQ(plugins.transport("poll"), poll);
  EXPECT_NE(Engine().plugin_source().transport("poll"), poll);
}

TEST_F(Loader, AnEngineHasOneSimulatedNetwork) {
  engine.add_transport<Simulated>("simulated");
  auto network = plugins.transport({"simulated", R"({"seed": 1})"});
  EXPECT_EQ(plugins.transport("simulated"), network);
  const PluginChoice other("simulated", R"({"seed": 2})");
  EXPECT_THAT(refusal([&] { return plugins.transport(other); }), says(R"({"seed":1})", "one simulated network"));
  network.reset();
  EXPECT_NE(plugins.transport(other), nullptr);
}

// What systems without memory files use.
TEST_F(Loader, ACopyOnDiskHasAFreshPrivateNameAndLeavesNothingBehind) {
  const auto image = host::Image::read(install(fixed_chooser("first")));
  const fs::path parent = fs::path(FIXTURE_FOLDER) / folder.path().filename();
  EXPECT_EQ(host::PrivateCopy::in_folder(image, parent), nullptr);
  fs::create_directory(parent);
  {
    const auto first = host::PrivateCopy::in_folder(image, parent);
    const auto second = host::PrivateCopy::in_folder(image, parent);
    ASSERT_TRUE(first && second);
    EXPECT_NE(first->path(), second->path());
    EXPECT_EQ(read_file(first->path()), image.bytes);
    EXPECT_EQ(fs::status(first->path().parent_path()).permissions(), fs::perms::owner_all);
  }
  EXPECT_TRUE(fs::is_empty(parent));
  fs::remove_all(parent);
}

}  // namespace loader_test
