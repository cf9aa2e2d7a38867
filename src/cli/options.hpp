// The command line.
#pragma once

#include <map>
#include <optional>

#include "core/names.hpp"

namespace ddlrepl::cli {

using core::Strings;

struct CommandOptions {
  enum class Command { help, version, check, clone, switchover, diff, mend, clean_up, follow };
  Command command = Command::help;
  std::string from;
  std::string to;
  bool has_to = false;  // An empty --to is valid, and names the default database.
  Strings publications;
  bool no_password = false;
  bool json = false;
  bool all_databases = false;
  std::string database;  // for messages: the one of several databases that these options are for

  // check and clone
  bool create = false;
  bool writable = false;
  bool standbys_have_library = false;  // also for switchover
  std::string subscription;
  std::optional<std::string> connection;
  std::string bindir;
  Strings map_roles;  // each is FROM=TO
  Strings map_tablespaces;
  Strings map_schemas;
  bool follow = false;  // The subscriber gets no extension, and is fed by this command.
  int jobs = 1;
  int lock_timeout = 10;

  // switchover
  bool reverse = false;
  bool no_compare_rows = false;
  bool carry_slots = false;
  std::string pause;  // a command for the shell
  std::string resume;

  // diff
  bool data = false;
  bool live = false;
  bool unreplicated = false;
  Strings ignore;
  bool no_wait = false;
  int timeout = 300;
};

extern const char* const kUsage;

// Takes the arguments after the program's name. No message repeats one that could hold a password.
CommandOptions parse_options(const Strings& arguments);

}  // namespace ddlrepl::cli
