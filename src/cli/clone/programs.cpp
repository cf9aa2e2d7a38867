#include "cli/clone/programs.hpp"

#include <algorithm>
#include <cstdlib>

#include "cli/clone/archive.hpp"
#include "cli/clone/process.hpp"

namespace ddlrepl::cli::clone {

void check_programs(Findings& findings, const CommandOptions& options, Connection& publisher, Connection& subscriber) {
  const std::string hint = "Name a folder with the programs of the subscriber's version with --bindir.";
  for (const char* name : {"pg_dump", "pg_restore"}) {
    const std::string program = find_program(options.bindir, name);
    const std::string version = run_program({program, "--version"});
    const int major = static_cast<int>(
        std::strtol(version.c_str() + std::min(version.find_first_of("0123456789"), version.size()), nullptr, 10));
    const std::string subject = program + " is version " + std::to_string(major);
    findings.require(major >= publisher.major(),
                     subject + ", which is too old for the publisher's " + std::to_string(publisher.major()),
                     "Name a folder with newer programs with --bindir.");
    // From 17 on, pg_restore sets transaction_timeout, which older servers reject.
    findings.require(major < 17 || subscriber.major() >= 17,
                     subject + ", which cannot restore to the subscriber's " + std::to_string(subscriber.major()),
                     publisher.major() < 17 ? hint : "Create the schema by hand, and use CREATE SUBSCRIPTION.");
  }
}

}  // namespace ddlrepl::cli::clone
