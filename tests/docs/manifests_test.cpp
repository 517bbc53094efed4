#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

#include <gtest/gtest.h>

#include <loopyard/manifest.hpp>

namespace {

/// Empty if `json` is a manifest, or a group, a server or a transport of one.
std::string complaints_about(const std::string& json) {
  std::string complaints;
  for (const std::string& manifest : {json, R"({"groups": {"g": )" + json + "}}", R"({"servers": [)" + json + "]}",
                                      R"({"groups": {"g": {"transport": )" + json + "}}}"}) {
    try {
      static_cast<void>(loopyard::Manifest::from_json(manifest));
      return {};
    } catch (const loopyard::Error& error) {
      complaints.append(error.what()) += '\n';
    }
  }
  return complaints;
}

// Each file is named for its page, and keeps the page's line numbers.
TEST(Manual, HasOnlyManifestsThatTheReaderAccepts) {
  int count = 0;
  for (const auto& file : std::filesystem::directory_iterator(LOOPYARD_EXTRACTED)) {
    if (file.path().extension() != ".json") continue;
    std::ostringstream json;
    json << std::ifstream(file.path()).rdbuf();
    EXPECT_EQ(complaints_about(json.str()), "") << file.path().stem();
    ++count;
  }
  EXPECT_GT(count, 0);
}

}  // namespace
