#include "cli/switchover/switchover.hpp"

#include <algorithm>
#include <cstdio>

#include "cli/check/servers.hpp"
#include "cli/clone/subscription.hpp"
#include "cli/databases.hpp"
#include "cli/follow/state.hpp"
#include "cli/interrupt.hpp"
#include "cli/switchover/pause.hpp"
#include "cli/switchover/recovery.hpp"
#include "cli/switchover/result.hpp"
#include "cli/switchover/reverse.hpp"
#include "cli/switchover/standbys.hpp"

namespace ddlrepl::cli::switchover {
namespace {

// The checks have work of their own, besides what they wait for.
constexpr int kPatienceOfChecks = 30;

std::list<DatabaseMove> reach_databases(const CommandOptions& options) {
  std::list<DatabaseMove> moves;
  for (const CommandOptions& one : options_for_each_database(options))
    about_database(one.database, [&] { moves.emplace_back(one); });
  return moves;
}

class Switchover {
 public:
  explicit Switchover(const CommandOptions& options)
      : options_(options),
        moves_(reach_databases(options)),
        pooler_(options, moves_.front().old_endpoint, moves_.front().new_endpoint) {}

  SwitchoverResult run() {
    catch_signals();
    pooler_.guard([&] { rescue(); });
    try {
      switch_over();
      result_.primary = name_of(Primary::to);
      if (pooler_.resume_failure())
        conclude({.primary = Primary::to,
                  .advice = "The switchover is done: the new primary takes writes, and the old one is fenced."});
    } catch (const std::exception& error) {
      give_up(error);
    }
    result_.paused = std::chrono::duration_cast<std::chrono::milliseconds>(progress_.paused);
    for (const DatabaseMove& move : moves_) {
      result_.databases.push_back(
          {.from = move.old_endpoint.database(),
           .to = move.new_endpoint.database(),
           .switched = move.has_moved,
           .reverse = move.has_moved && move.journal && move.journal->finished && !move.journal->reverse_slot.empty(),
           .carried_slots = move.consumers});
    }
    return result_;
  }

 private:
  using Step = void (Switchover::*)(DatabaseMove&, SwitchoverNodes&);

  void for_each_database(Step step) {
    auto nodes = nodes_.begin();
    for (DatabaseMove& move : moves_) about_database(move.options.database, [&] { (this->*step)(move, *nodes++); });
  }

  void switch_over() {
    for (const DatabaseMove& move : moves_) {
      about_database(move.options.database, [&] {
        if (!move.new_endpoint.database_exists()) fail({.text = "it has not been cloned", .hint = kCloneAgain});
        nodes_.push_back(open_nodes(move.old_endpoint, move.new_endpoint));
      });
    }
    for_each_database(&Switchover::read_state);
    if (std::ranges::all_of(moves_, &DatabaseMove::has_moved)) {
      progress_.past_return = true;
      for_each_database(&Switchover::start_slots);
      pooler_.resume(Primary::to);
      const bool is_done = std::ranges::all_of(moves_, [](const DatabaseMove& move) { return move.journal->finished; });
      print_step(is_done ? "the switchover has already been done" : "finishing a switchover that was cut short");
    } else {
      progress_.may_undo = progress_.may_have_fenced =
          std::ranges::any_of(moves_, [](const DatabaseMove& move) { return move.journal && !move.has_moved; });
      progress_.past_return = std::ranges::any_of(
          moves_, [](const DatabaseMove& move) { return move.has_moved && move.journal->binds_others(); });
      if (progress_.past_return) print_step("finishing a switchover that has moved only some of the databases");
      for_each_database(&Switchover::check_database);
      if (options_.all_databases) check_servers();
      hand_over(handovers_, options_, pooler_, progress_, [&] { require_no_new_database(); });
      handovers_.clear();
      // A first Ctrl-C that comes too late to stop the switchover must not leave it half finished.
      forget_interrupt();
    }
    progress_.note("finishing");
    for_each_database(&Switchover::finish);
    for_each_database(&Switchover::await_way_back);
    for_each_database(&Switchover::tell_how_consumers_move);
  }

  void read_state(DatabaseMove& move, SwitchoverNodes& nodes) {
    const std::string new_origin = nodes.new_primary.value("SELECT ddlrepl.origin()");
    if (new_origin == nodes.old_primary.value("SELECT ddlrepl.origin()")) {
      fail({.text = "--from and --to name the same database",
            .hint = "Name the primary in --from, and its subscriber in --to."});
    }
    progress_.note("waiting for another switchover of these databases");
    within(options_.timeout, [&] { lock_nodes(nodes); });
    progress_.note("checking");
    move.journal = read_journal(nodes.old_primary);
    if (!move.journal) return;
    if (move.journal->new_primary != new_origin) {
      fail({.text = "the database in --from has been switched over to another one than that in --to",
            .hint =
                "Name that one in --to.  If it is gone for good, call ddlrepl.unfence() on the database in --from."});
    }
    if (move.journal->binds_others() && !options_.all_databases) {
      fail({.text = "a switchover of all databases was cut short, and this one must not go its own way",
            .hint = "Run that one again, with --all-databases."});
    }
    move.has_moved = is_past_return(nodes.new_primary, *move.journal);
    if (move.has_moved && is_fenced(nodes.new_primary)) {
      fail({.text = "the switchover has been done, but the new primary has since been fenced",
            .hint = "If a switchover from it was cut short, run that one again."});
    }
  }

  void check_database(DatabaseMove& move, SwitchoverNodes& nodes) {
    if (move.has_moved) return;
    const Deadline deadline(options_.timeout + kPatienceOfChecks);
    const SwitchoverLink link = find_complete_link(nodes, move.options);
    progress_.knows_primary = true;
    check_nodes(nodes, link, move.options);
    handovers_.emplace_back(move, nodes, link, progress_);
  }

  void check_servers() {
    Findings findings;
    check::standbys_stay_behind(findings, nodes_.front().old_primary);
    if (options_.reverse) {
      check::has_senders_for(findings, nodes_.front().new_primary, handovers_.size());
      check::has_workers_for(findings, nodes_.front().old_primary, handovers_.size());
    }
    findings.enforce();
  }

  // A database with a slot cannot be dropped, so it is enough to count.
  void require_no_new_database() {
    if (!options_.all_databases || nodes_.front().old_primary.holds(std::string("count(*) <= $1") + kOfAllDatabases,
                                                                    {std::to_string(moves_.size())}))
      return;
    fail({.text = "a database has been created since the switchover began", .hint = kCloneAgain});
  }

  // The steps after the point of no return. Each can be repeated.
  void start_slots(DatabaseMove& move, SwitchoverNodes& nodes) { start_carried_slots(nodes, move.journal.value()); }

  void finish(DatabaseMove& move, SwitchoverNodes& nodes) {
    SwitchoverJournal& journal = move.journal.value();
    const bool reverse = !journal.reverse_slot.empty();
    if (options_.reverse && !reverse) {
      print_message("warning",
                    Problem{.text = "the switchover was done without --reverse, so the old primary does not follow",
                            .hint = "For a way back, clone the new primary into a new database."});
    }
    if (options_.carry_slots && journal.last_position.empty()) {
      print_message("warning",
                    Problem{.text = "the switchover was done without --carry-slots, so no slot has been carried",
                            .hint = "A slot that is made now would lack the new primary's first changes."});
    }
    if (journal.finished) return;
    start_carried_slots(nodes, journal);
    const bool is_follower = follow::has_followers(nodes.new_primary);
    if (!is_follower)
      nodes.new_primary.query("DROP SUBSCRIPTION IF EXISTS " + nodes.new_primary.identifier(journal.subscription));
    // A standby that is promoted must have the last writes, and must not look for the slot.
    if (has_synchronous_standby(nodes.new_primary, journal.subscription) &&
        !standbys_confirm_within(open_session(nodes.new_endpoint), std::chrono::seconds(options_.timeout)))
      throw TimedOut();
    drop_slot(nodes.old_primary, journal.slot);
    print_step(is_follower ? "ended follower " + in_quotes(journal.subscription) + " and dropped its slot"
                           : "dropped subscription " + in_quotes(journal.subscription) + " and its slot");
    end_old_slots(nodes, journal, options_.timeout);
    if (reverse) subscribe_old_primary(nodes, journal, move.options);
    journal.finished = true;
    write_journal(nodes.old_primary, journal);
    if (!reverse) return;
    nodes.old_primary.query("COMMIT");
    subscribed_.insert(&move);
  }

  void await_way_back(DatabaseMove& move, SwitchoverNodes& nodes) {
    if (!subscribed_.contains(&move)) return;
    const std::string& name = move.journal.value().subscription;
    if (clone::wait_for_stream(nodes.old_primary, name))
      return print_step("the old primary follows the new one, by subscription " + in_quotes(name));
    print_message("warning",
                  Problem{.text = "subscription " + in_quotes(name) + " of the old primary has not begun to stream",
                          .hint = "See ddlrepl.status and the log there."});
  }

  void tell_how_consumers_move(DatabaseMove& move, SwitchoverNodes& nodes) {
    move.consumers = plan_consumer_moves(nodes, move.journal.value());
    for (const ConsumerMove& consumer : move.consumers) print_consumer_move(consumer);
  }

  // The clients come first. The connections that held no pause stay for a moment, and show what they were waiting for.
  void give_up(const std::exception& error) {
    const CleaningUp cleaning_up;
    handovers_.clear();
    if (progress_.may_undo && !progress_.may_have_fenced) pooler_.resume(Primary::from);
    for (const Problem& problem : explain(error)) report(problem);
    nodes_.clear();
    conclude(recover(moves_, progress_, pooler_));
  }

  // In a process of its own, which knows nothing of how far the killed one had come.
  void rescue() {
    print_message("error", "the switchover was killed during its pause");
    progress_.may_undo = progress_.may_have_fenced = progress_.may_have_opened = true;
    conclude(recover(moves_, progress_, pooler_));
  }

  void report(const Problem& problem) {
    print_message("error", problem);
    result_.errors.push_back(problem);
  }

  void conclude(const Recovery& recovery) {
    if (const std::optional<Problem>& failure = pooler_.resume_failure()) report(*failure);
    if (recovery.primary) result_.primary = name_of(*recovery.primary);
    print_message("hint", result_.advice = recovery.advice);
  }

  std::vector<Problem> explain(const std::exception& error) const {
    const auto* failure = dynamic_cast<const CommandFailure*>(&error);
    if (failure != nullptr && failure->first().sqlstate != "55P03") return failure->problems();
    if (failure == nullptr && dynamic_cast<const TimedOut*>(&error) == nullptr) return {{.text = error.what()}};
    Strings obstacles;
    try {
      for (const DatabaseMove& move : moves_)
        core::add_all(obstacles, describe_obstacles(move.old_endpoint, move.new_endpoint));
    } catch (const CommandFailure& unreachable) {
      obstacles.emplace_back(unreachable.what());
    }
    return {{.text = "the switchover did not get on within " + counted(options_.timeout, "second") + "; it was " +
                     progress_.activity(),
             .detail = core::join(obstacles, "\n")}};
  }

  const CommandOptions& options_;
  std::list<DatabaseMove> moves_;
  Pooler pooler_;
  SwitchoverProgress progress_;
  SwitchoverResult result_;
  std::list<SwitchoverNodes> nodes_;  // for each of the moves
  std::list<Handover> handovers_;     // for those that have not moved yet
  std::set<const DatabaseMove*> subscribed_;
};

}  // namespace

bool run(const CommandOptions& options) {
  if (options.json) print_steps_to_standard_error();
  SwitchoverResult result;
  try {
    result = Switchover(options).run();
  } catch (const CommandFailure& failure) {
    print_error(failure);
    result.errors = failure.problems();
    print_message("hint", result.advice = "Nothing has been changed.");
  }
  if (options.json) std::fputs(as_json(result).c_str(), stdout);
  return result.errors.empty();
}

}  // namespace ddlrepl::cli::switchover
