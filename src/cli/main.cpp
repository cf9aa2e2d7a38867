// The ddlrepl command.
#include <algorithm>
#include <cstdio>
#include <cstring>

#include "cli/check/check.hpp"
#include "cli/clean_up.hpp"
#include "cli/clone/clone.hpp"
#include "cli/diff/diff.hpp"
#include "cli/failure.hpp"
#include "cli/follow/follow.hpp"
#include "cli/mend.hpp"
#include "cli/switchover/switchover.hpp"

namespace ddlrepl::cli {
namespace {

constexpr int kTrouble = 2;

int run(const CommandOptions& options) {
  switch (options.command) {
    case CommandOptions::Command::help:
      std::fputs(kUsage, stdout);
      return 0;
    case CommandOptions::Command::version:
      std::puts("ddlrepl " DDLREPL_VERSION);
      return 0;
    case CommandOptions::Command::check:
      return check::run(options) ? 0 : 1;
    case CommandOptions::Command::clone:
      return clone::run(options) ? 0 : kTrouble;
    case CommandOptions::Command::switchover:
      return switchover::run(options) ? 0 : kTrouble;
    case CommandOptions::Command::mend:
      return mend::run(options) ? 0 : kTrouble;
    case CommandOptions::Command::clean_up:
      return clean_up::run(options) ? 0 : kTrouble;
    case CommandOptions::Command::diff:
      return diff::run(options) ? 0 : 1;
    case CommandOptions::Command::follow:
      follow::run(options);
      return 0;
  }
  return kTrouble;
}

// Keeps a password on the command line out of ps from here on.
void hide_password(char* argument) {
  const bool in_uri = std::strstr(argument, "://") != nullptr && std::strchr(argument, '@') != nullptr;
  if (in_uri || std::strstr(argument, "password") != nullptr) std::memset(argument, '*', std::strlen(argument));
}

}  // namespace
}  // namespace ddlrepl::cli

int main(int argc, char** argv) {
  using namespace ddlrepl::cli;
  try {
    const Strings arguments(argv + 1, argv + argc);
    std::for_each(argv + 1, argv + argc, hide_password);
    const int status = run(parse_options(arguments));
    if (std::fflush(stdout) != 0) fail({.text = std::string("could not write the output: ") + std::strerror(errno)});
    return status;
  } catch (const std::exception& error) {
    print_error(error);
    return kTrouble;
  }
}
