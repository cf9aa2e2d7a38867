// A switchover up to its point of no return.
#pragma once

#include "cli/diff/rows.hpp"
#include "cli/switchover/cargo.hpp"
#include "cli/switchover/checks.hpp"
#include "cli/switchover/journal.hpp"
#include "cli/switchover/waits.hpp"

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
  Handover(SwitchoverNodes& nodes, const CommandOptions& options, SwitchoverLink link, SwitchoverProgress& progress);

  // When it returns, the old primary is fenced and the new one takes writes.
  SwitchoverJournal run();

 private:
  void begin(const std::string& activity);
  void await_subscriber();
  void await_standbys(std::optional<Duration> limit_in_pause = std::nullopt);
  PublicationScope compare_schemas();
  void try_mirroring();
  void prepare_reverse();
  bool try_pause(Duration limit);
  void hand_over_while_paused(Connection& fence, Duration limit);

  SwitchoverNodes& nodes_;
  const CommandOptions& options_;
  SwitchoverProgress& progress_;
  const SwitchoverLink link_;
  const std::vector<SubscriptionLink> subscriptions_;
  const diff::IgnorePatterns ignored_;
  const diff::RowComparison comparison_;
  const bool old_has_standby_;  // a synchronous one
  const bool new_has_standby_;
  Cargo cargo_;
  SwitchoverJournal journal_;
  std::set<core::ObjectName> reported_additions_;
  std::string decided_events_;  // before the comparison
};

}  // namespace ddlrepl::cli::switchover
