#include <sys/resource.h>

#include <exception>
#include <string>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include <loopyard/version.hpp>

#include "commands.hpp"
#include "output.hpp"

namespace {

constexpr int failure_status = 1;
constexpr int usage_status = 2;

/// The soft limit is often 1,024, for the sake of `select`, which nothing here uses.
void raise_descriptor_limit() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  const rlim_t current = limit.rlim_cur;
  // macOS reports a hard limit that it will not grant.
  for (limit.rlim_cur = limit.rlim_max; limit.rlim_cur > current; limit.rlim_cur /= 2) {
    if (::setrlimit(RLIMIT_NOFILE, &limit) == 0) return;
  }
}

int run(int argc, char** argv) {
  namespace cli = loopyard::cli;
  CLI::App app("A network engine whose transports and choosers are plugins, selected by a manifest.", "loopyard");
  app.set_version_flag("--version", fmt::format("loopyard {}", loopyard::version()));
  app.require_subcommand(0, 1);
  const CLI::TypeValidator<int> whole_number("");
  std::string file;

  int drain_timeout = 15;
  auto* serve = app.add_subcommand("serve", "Run a manifest's servers");
  serve->add_option("MANIFEST", file, "A JSON file")->required();
  serve->add_option("--drain-timeout", drain_timeout, "Seconds that connections get to finish")
      ->check(whole_number)
      ->check(CLI::Range(0, 86'400))
      ->capture_default_str();
  serve->footer(
      "SIGHUP applies the edited manifest. SIGTERM and SIGINT drain and exit. With an admin server, SIGTERM first\n"
      "fails /readyz for admin.lame_duck_ms. Each further signal cuts a stage short.");

  auto* check = app.add_subcommand("check", "Validate a manifest, and print what it would load");
  check->add_option("MANIFEST", file, "A JSON file")->required();

  bool as_json = false;
  std::vector<std::string> folders;
  auto* plugins = app.add_subcommand("plugins", "List the plugins, and whether each is usable here");
  plugins->add_flag("--json", as_json, "Print a JSON array");
  plugins->add_option("--path", folders, "A folder to search first")->check(CLI::ExistingDirectory);

  std::string options = "{}";
  int deadline = 30;
  auto* verify = app.add_subcommand("verify", "Run the contract checks on a plugin");
  verify->add_option("FILE", file, "transport-NAME.so or chooser-NAME.so")->required();
  verify->add_option("--options", options, "The plugin's options, as a JSON object");
  verify->add_option("--timeout", deadline, "Seconds that each check may take")
      ->check(whole_number)
      ->check(CLI::Range(1, 86'400))
      ->capture_default_str();

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0 || !app.get_subcommands().empty() || app.remaining().empty()) {
      return app.exit(error) == 0 ? 0 : usage_status;
    }
    cli::complain("{:?} is not a command or an option", app.remaining().front());
  }
  raise_descriptor_limit();
  if (*serve) return cli::serve(file, std::chrono::seconds(drain_timeout));
  if (*check) return cli::check_manifest(file);
  if (*plugins) return cli::list_plugins({folders.begin(), folders.end()}, as_json);
  if (*verify) return cli::verify(file, options, std::chrono::seconds(deadline));
  cli::write_line(stderr, app.help());
  return usage_status;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return run(argc, argv);
  } catch (const std::exception& error) {
    loopyard::cli::complain("{}", error.what());
    return failure_status;
  }
}
