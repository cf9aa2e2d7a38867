// A switchover up to its point of no return.
#pragma once

#include "cli/switchover/checks.hpp"
#include "cli/switchover/journal.hpp"
#include "cli/switchover/waits.hpp"
#include "cli/unreplicated/large_objects.hpp"
#include "cli/unreplicated/unlogged_tables.hpp"

namespace ddlrepl::cli::switchover {

// How far a run has come. It outlives the run's connections, so that a failure can be explained and undone.
struct SwitchoverProgress {
  std::string activity = "connecting";
  std::string created_publication{};
  bool may_undo = false;  // The checks have passed, or an earlier run has left something to undo.
  bool may_have_fenced = false;
  bool past_return = false;
};

class Handover {
 public:
  Handover(SwitchoverNodes& nodes, const CommandOptions& options, SwitchoverProgress& progress);

  // When it returns, the old primary is fenced and the new one takes writes.
  SwitchoverJournal run();

 private:
  void begin(const std::string& activity);
  void prepare_reverse();
  bool try_pause(Duration limit);
  void hand_over_while_paused(Connection& fence, Duration limit);
  Strings apply_settings_and_mappings(bool print_warnings);

  SwitchoverNodes& nodes_;
  const CommandOptions& options_;
  SwitchoverProgress& progress_;
  SwitchoverLink link_;
  SwitchoverJournal journal_;
  bool is_translated_;  // from Babelfish to stock PostgreSQL
  LargeObjectCopier large_objects_;
  UnloggedTableCopier unlogged_tables_;
};

}  // namespace ddlrepl::cli::switchover
