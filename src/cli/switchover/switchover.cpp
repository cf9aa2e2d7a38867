#include "cli/switchover/switchover.hpp"

#include "cli/clone/subscription.hpp"
#include "cli/interrupt.hpp"
#include "cli/switchover/handover.hpp"
#include "cli/switchover/reverse.hpp"
#include "cli/switchover/standbys.hpp"

namespace ddlrepl::cli::switchover {
namespace {

// How long the steps after a failure may each take, if a server hangs.
constexpr const char* kUndoTimeout = "SET statement_timeout = '15s'; SET lock_timeout = 0";

// The checks have work of their own, besides what they wait for.
constexpr int kPatienceOfChecks = 30;

bool is_past_return(Connection& new_primary, const SwitchoverJournal& journal) {
  return new_primary.holds(
      std::string("count(*) = 0 FROM pg_subscription WHERE subname = $1 AND subslotname IS NOT NULL AND ") +
          kOfThisDatabase,
      {journal.subscription});
}

// The steps after the point of no return. Each can be repeated.
void finish(SwitchoverNodes& nodes, SwitchoverJournal journal, const CommandOptions& options) {
  const std::string subscription = "subscription " + in_quotes(journal.subscription);
  nodes.new_primary.query("DROP SUBSCRIPTION IF EXISTS " + nodes.new_primary.identifier(journal.subscription));
  // A standby that is promoted must have the last writes, and must not look for the slot.
  if (has_synchronous_standby(nodes.new_primary, journal.subscription) &&
      !standbys_confirm_within(open_session(nodes.new_endpoint), std::chrono::seconds(options.timeout)))
    throw TimedOut();
  drop_slot(nodes.old_primary, journal.slot);
  print_step("dropped " + subscription + " and its slot");
  const bool reverse = !journal.reverse_slot.empty();
  if (reverse) subscribe_old_primary(nodes, journal, options);
  journal.finished = true;
  write_journal(nodes.old_primary, journal);
  if (!reverse) return;
  nodes.old_primary.query("COMMIT");
  if (clone::wait_for_stream(nodes.old_primary, journal.subscription)) {
    print_step("the old primary follows the new one, by " + subscription);
  } else {
    print_message("warning", Problem{.text = subscription + " of the old primary has not begun to stream",
                                     .hint = "See ddlrepl.status and the log there."});
  }
}

void switch_over(SwitchoverNodes& nodes, const CommandOptions& options, SwitchoverProgress& progress) {
  const std::string new_origin = nodes.new_primary.value("SELECT ddlrepl.origin()");
  if (new_origin == nodes.old_primary.value("SELECT ddlrepl.origin()")) {
    fail({.text = "--from and --to name the same database",
          .hint = "Name the primary in --from, and its subscriber in --to."});
  }
  progress.activity = "waiting for another switchover of these databases";
  within(options.timeout, [&] { lock_nodes(nodes); });
  progress.activity = "checking";
  std::optional<SwitchoverJournal> journal = read_journal(nodes.old_primary);
  if (journal && journal->new_primary != new_origin) {
    fail({.text = "the database in --from has been switched over to another one than that in --to",
          .hint = "Name that one in --to.  If it is gone for good, call ddlrepl.unfence() on the database in --from."});
  }
  if (!journal || !is_past_return(nodes.new_primary, *journal)) {
    progress.may_undo = progress.may_have_fenced = journal.has_value();
    SwitchoverLink link;
    within(options.timeout + kPatienceOfChecks, [&] { link = check_nodes(nodes, options); });
    journal = Handover(nodes, options, link, progress).run();
    // A first Ctrl-C that comes too late to stop the switchover must not leave it half finished.
    forget_interrupt();
    progress.activity = "finishing";
    return finish(nodes, *journal, options);
  }

  if (is_fenced(nodes.new_primary)) {
    fail({.text = "the switchover has been done, but the new primary has since been fenced",
          .hint = "If a switchover from it was cut short, run that one again."});
  }
  progress.past_return = true;
  progress.activity = "finishing";
  print_step(journal->finished ? "the switchover has already been done" : "finishing a switchover that was cut short");
  if (!journal->finished) finish(nodes, *journal, options);
  if (options.reverse && journal->reverse_slot.empty()) {
    print_message("warning",
                  Problem{.text = "the switchover was done without --reverse, so the old primary does not follow",
                          .hint = "For a way back, clone the new primary into a new database."});
  }
}

// Decides from what the servers hold, since a commit whose answer was lost may have happened all the same.
// Returns whether the switchover was undone.
bool undo(const Endpoint& old_endpoint, const Endpoint& new_endpoint, const SwitchoverProgress& progress) {
  SwitchoverNodes nodes = open_nodes(old_endpoint, new_endpoint);
  nodes.old_primary.query(kUndoTimeout);
  nodes.new_primary.query(kUndoTimeout);
  lock_nodes(nodes);
  if (const std::optional<SwitchoverJournal> journal = read_journal(nodes.old_primary)) {
    if (is_past_return(nodes.new_primary, *journal)) return false;
    nodes.old_primary.query(journal->was_fenced || journal->finished
                                ? "UPDATE ddlrepl.fence_state SET switchover = NULL"
                                : "SELECT ddlrepl.unfence()");
  }
  drop_slot(nodes.new_primary, reverse_slot_name(nodes.old_primary));
  if (!progress.created_publication.empty()) {
    nodes.new_primary.query("DROP PUBLICATION " + nodes.new_primary.identifier(progress.created_publication));
  }
  return true;
}

bool is_timeout(const std::exception& error) {
  const auto* failure = dynamic_cast<const CommandFailure*>(&error);
  return failure != nullptr ? failure->first().sqlstate == "55P03" : dynamic_cast<const TimedOut*>(&error) != nullptr;
}

void print_timeout(const Endpoint& old_endpoint, const Endpoint& new_endpoint, const CommandOptions& options,
                   const SwitchoverProgress& progress) {
  print_message("error", "the switchover did not get on within " + counted(options.timeout, "second") + "; it was " +
                             progress.activity);
  try {
    for (const std::string& obstacle : describe_obstacles(old_endpoint, new_endpoint))
      print_message("detail", obstacle);
  } catch (const CommandFailure& failure) {
    print_message("detail", failure.what());
  }
}

// What the user must know after a failure: which node takes writes.
std::string recover(const Endpoint& old_endpoint, const Endpoint& new_endpoint, const SwitchoverProgress& progress) {
  const char* const unfinished =
      "The new primary takes writes, and the old one is fenced.  Run this command again to finish.";
  if (progress.past_return) return unfinished;
  if (!progress.may_undo) return "Nothing has been changed.";
  try {
    if (!undo(old_endpoint, new_endpoint, progress)) return unfinished;
  } catch (const CommandFailure& failure) {
    print_error(failure);
    if (progress.may_have_fenced)
      return "The old primary may be fenced.  Run this command again when both servers answer; do not lift the fence "
             "unless the new primary has taken no writes.";
  }
  return "Nothing has been switched: the old primary is still the primary, and replication goes on.";
}

}  // namespace

bool run(const CommandOptions& options) {
  const Endpoint old_endpoint =
      Endpoint("publisher", options.from, !options.no_password).with_lock_timeout(options.timeout);
  const Endpoint new_endpoint =
      Endpoint("subscriber", options.to, !options.no_password).with_lock_timeout(options.timeout);
  catch_signals();
  SwitchoverProgress progress;
  std::optional<SwitchoverNodes> nodes;
  try {
    switch_over(nodes.emplace(open_nodes(old_endpoint, new_endpoint)), options, progress);
    return true;
  } catch (const std::exception& error) {
    // The connection that held the pause has been closed by now. The others still show what they were waiting for.
    const CleaningUp cleaning_up;
    is_timeout(error) ? print_timeout(old_endpoint, new_endpoint, options, progress) : print_error(error);
    nodes.reset();
    print_message("hint", recover(old_endpoint, new_endpoint, progress));
    return false;
  }
}

}  // namespace ddlrepl::cli::switchover
