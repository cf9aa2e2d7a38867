// What a later run must know to finish a switchover. It is stored with the old primary's fence, and goes with it.
#pragma once

#include "cli/check/consumers.hpp"

namespace ddlrepl::cli::switchover {

struct SwitchoverJournal {
  std::string new_primary{};  // its ddlrepl.origin()
  std::string subscription{};
  std::string slot{};
  std::string publication{};
  bool was_fenced = false;        // The old primary had been fenced by hand, so a switchover that fails leaves it so.
  std::string reverse_slot{};     // empty without --reverse
  std::string reverse_start{};    // the position in the new primary's WAL at which it began to take writes
  std::string reverse_options{};  // for the WITH clause of the old primary's subscription
  bool finished = false;
  bool with_all_databases = false;
  std::vector<check::Consumer> consumers{};  // those whose slots are carried
  std::string last_position{};               // in the old primary's WAL, after its last write
  std::string unpublished_at{};              // in the new primary's WAL, after clean-up has dropped the publication

  // Whether the other databases have yet to go where this one goes.
  bool binds_others() const { return with_all_databases && !finished; }
};

// Waits for a fence that is being committed, as that of a killed run may be.
std::optional<SwitchoverJournal> read_journal(Connection& old_primary);

// The database must be fenced, at least in the current transaction.
void write_journal(Connection& old_primary, const SwitchoverJournal& journal);

// Whether the journal's switchover has opened the new primary.
bool is_past_return(Connection& new_primary, const SwitchoverJournal& journal);

bool is_fenced(Connection& connection);

}  // namespace ddlrepl::cli::switchover
