// What a switchover has come to, for --json.
#pragma once

#include "cli/switchover/carried_slots.hpp"

namespace ddlrepl::cli::switchover {

struct DatabaseResult {
  std::string from;  // the names of the two databases
  std::string to;
  bool switched = false;
  bool reverse = false;  // The old primary follows the new one.
  std::vector<ConsumerMove> carried_slots{};
};

struct SwitchoverResult {
  std::string primary = "unknown";
  std::chrono::milliseconds paused{};
  std::vector<DatabaseResult> databases{};
  std::vector<Problem> errors{};
  std::string advice{};
};

std::string as_json(const SwitchoverResult& result);

}  // namespace ddlrepl::cli::switchover
