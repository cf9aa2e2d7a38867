// Those who read a database's changes beside the subscriber, and what a switchover means for them.
#pragma once

#include "cli/connection.hpp"
#include "cli/findings.hpp"

namespace ddlrepl::cli::check {

// A logical slot, and who reads it.
struct Consumer {
  std::string slot;
  std::string plugin;
  std::string application{};  // These two are empty unless it is connected.
  std::string user{};
  bool two_phase = false;
  bool failover = false;
  bool is_lost = false;

  std::string description() const;
};

// The database's logical slots, but for `own_slots` and temporary ones.
std::vector<Consumer> read_consumers(Connection& database, const Strings& own_slots);

// Names those that a switchover leaves behind. With --carry-slots, it finds what keeps one from being carried instead.
// `subscriber` may be connected to any database of its server.
void other_consumers(Findings& findings, Connection& publisher, Connection& subscriber, const Strings& own_slots,
                     const CommandOptions& options);

// Finds the publications whose subscribers would stop at the rows of ddlrepl's own tables. `own` are meant to carry
// them.
void plain_subscribers_go_on(Findings& findings, Connection& database, Strings own);

// Unless the server preloads ddlrepl, every session of a published or fenced database loads it, also on a standby.
void standbys_have_library(Findings& findings, Connection& server, const CommandOptions& options);

// Call this before ddlrepl.publish or ddlrepl.fence, when the function above has found nothing.
constexpr const char* kConfirmStandbys = "SET ddlrepl.standbys_have_library = on";

// A standby can follow only the server that it is a copy of.
void standbys_stay_behind(Findings& findings, Connection& publisher);

}  // namespace ddlrepl::cli::check
