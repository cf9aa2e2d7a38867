// One database's part in a switchover, up to the point of no return. pause.hpp takes the steps in order.
#pragma once

#include "cli/diff/rows.hpp"
#include "cli/switchover/cargo.hpp"
#include "cli/switchover/checks.hpp"
#include "cli/switchover/progress.hpp"
#include "cli/switchover/waits.hpp"

namespace ddlrepl::cli::switchover {

// Ends a pause as a lock that took too long does.
[[noreturn]] void try_again_later(const std::string& reason);

class Handover {
 public:
  Handover(DatabaseMove& move, SwitchoverNodes& nodes, SwitchoverLink link, SwitchoverProgress& progress);

  const std::string& database() const { return options_.database; }

  // While writes go on. `prove` is called once, and the others before each attempt at the pause.
  void prove();
  void approach();
  void get_ready(Duration limit);  // No step of the pause will wait longer than `limit`.

  // In the pause. They leave a transaction open on each node.
  void raise_fence();
  void receive_the_rest();
  void open_new_primary();

  // With --all-databases, between the last two of those. The databases share the roles, so these are committed first.
  // That is harmless if the attempt fails, since no statement about them is on its way.
  void compare_roles();
  void carry_roles();

  // Each begins a commit, which `await_commit` waits for.
  void commit_fence();
  void commit_new_primary();
  void await_commit();

  // Before the pooler lets anyone in, so that no consumer makes a slot of its own.
  void start_slots();

  // After the pause. Without the commits, the writers that waited go on and see no error.
  void roll_back();
  void end_pause();
  void report();

 private:
  void note(const std::string& activity) { progress_.note(activity, database()); }
  void begin(const std::string& activity);
  void await_subscriber();
  void await_standbys(std::optional<Duration> limit_in_pause = std::nullopt);
  PublicationScope compare_schemas();
  void try_carrying_slots();
  std::vector<check::Consumer> consumers_to_carry();
  MirrorScript mirror(Cargo::Part part);
  void try_mirroring();
  void prepare_reverse();

  DatabaseMove& move_;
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

  Connection fence_;                         // Its open transaction is the pause.
  std::optional<Connection> standby_watch_;  // Without preloading, no session can connect during the pause.
  Duration limit_{};
  MirrorScript carried_;
  MirrorScript carried_roles_;
  bool has_same_roles_ = true;
  Connection* committing_ = nullptr;
};

}  // namespace ddlrepl::cli::switchover
