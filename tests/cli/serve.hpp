#pragma once

#include <optional>

#include "command.hpp"
#include "sandbox.hpp"

namespace sandbox {

/// Runs the command to its end, which must be with `status`.
inline std::string output_of(std::vector<std::string> arguments, int status = 0) {
  Command command(std::move(arguments));
  EXPECT_EQ(command.status(), status) << command.output();
  return command.output();
}

class Serve : public ::testing::Test {
 protected:
  /// Each argument adds keys, and starts with a comma.
  fs::path write(const std::string& group, const std::string& server = "", const std::string& top = "") {
    return folder.write("engine.json", R"({"groups": {"workers": {"threads": 2)" + group +
                                           R"(}}, "servers": [{"listen": "127.0.0.1:0")" + server + "}]" + top + "}");
  }

  Command& start(const std::string& group = "", const std::string& server = "", const std::string& top = "") {
    command.emplace(std::vector<std::string>{"serve", write(group, server, top), "--drain-timeout", "100"});
    port = static_cast<std::uint16_t>(std::stoi(command->await("listening on 127.0.0.1:")));
    return *command;
  }

  Folder folder;
  std::optional<Command> command;
  std::uint16_t port = 0;
};

}  // namespace sandbox
