#include "cli/switchover/recovery.hpp"

#include <algorithm>

#include "cli/switchover/checks.hpp"

namespace ddlrepl::cli::switchover {
namespace {

// How long the steps after a failure may each take, if a server hangs.
constexpr const char* kUndoTimeout = "SET statement_timeout = '15s'; SET lock_timeout = 0";

struct FailedMove {
  const DatabaseMove& move;
  SwitchoverNodes nodes;
  std::optional<SwitchoverJournal> journal{};
};

// Decides from what the servers hold, since a commit whose answer was lost may have happened all the same. The pooler
// is told while the nodes are locked, so that it cannot cross the pause of another run.
Primary undo(std::list<DatabaseMove>& moves, Pooler& pooler) {
  std::list<FailedMove> failed;
  std::list<FailedMove> moved;
  bool all_must_move = false;
  for (DatabaseMove& move : moves) {
    FailedMove one{.move = move, .nodes = open_nodes(move.old_endpoint, move.new_endpoint)};
    one.nodes.old_primary.query(kUndoTimeout);
    one.nodes.new_primary.query(kUndoTimeout);
    lock_nodes(one.nodes);
    one.journal = read_journal(one.nodes.old_primary);
    move.has_moved = one.journal && is_past_return(one.nodes.new_primary, *one.journal);
    if (move.has_moved) start_carried_slots(one.nodes, *one.journal);
    all_must_move |= move.has_moved && one.journal->binds_others();
    (move.has_moved ? moved : failed).push_back(std::move(one));
  }
  if (all_must_move || failed.empty()) {
    pooler.resume(Primary::to);
    return Primary::to;
  }
  for (auto& [move, nodes, journal] : failed) {
    if (!journal) continue;
    nodes.old_primary.query(journal->was_fenced || journal->finished
                                ? "UPDATE ddlrepl.fence_state SET switchover = NULL"
                                : "SELECT ddlrepl.unfence()");
  }
  pooler.resume(Primary::from);
  for (auto& [move, nodes, journal] : failed) {
    drop_leftover_slots(nodes);
    if (!move.created_publication.empty())
      nodes.new_primary.query("DROP PUBLICATION " + nodes.new_primary.identifier(move.created_publication));
  }
  return Primary::from;
}

}  // namespace

Recovery recover(std::list<DatabaseMove>& moves, const SwitchoverProgress& progress, Pooler& pooler) {
  const auto with = [&](Primary primary, const char* advice) {
    pooler.resume(primary);
    return Recovery{.primary = primary, .advice = advice};
  };
  const auto unfinished = [&] {
    return with(Primary::to,
                std::ranges::all_of(moves, &DatabaseMove::has_moved)
                    ? "The new primary takes writes, and the old one is fenced.  Run this command again to finish."
                    : "The old primary is fenced, and some databases of the new one take no writes yet.  Run this "
                      "command again at once.");
  };
  const char* const unchanged = "Nothing has been changed.";
  if (progress.past_return) return unfinished();
  if (!progress.may_undo)
    return progress.knows_primary ? with(Primary::from, unchanged) : Recovery{std::nullopt, unchanged};
  try {
    if (undo(moves, pooler) == Primary::to) return unfinished();
  } catch (const CommandFailure& failure) {
    print_error(failure);
    const char* const in_doubt =
        "The old primary may be fenced.  Run this command again when both servers answer; do not lift the fence unless "
        "the new primary has taken no writes.";
    if (progress.may_have_opened) {
      if (pooler.may_hold_clients())
        print_message("warning", "the command of --resume has not run, because either server may be the primary");
      return {.primary = std::nullopt, .advice = in_doubt};
    }
    if (progress.may_have_fenced) return with(Primary::from, in_doubt);
  }
  return with(Primary::from,
              "Nothing has been switched: the old primary is still the primary, and replication goes on.");
}

}  // namespace ddlrepl::cli::switchover
