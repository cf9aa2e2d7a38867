#include "cli/clean_up.hpp"

#include <algorithm>
#include <list>

#include "cli/catch_up.hpp"
#include "cli/databases.hpp"
#include "cli/follow/state.hpp"
#include "cli/scope.hpp"
#include "cli/switchover/carried_slots.hpp"

namespace ddlrepl::cli::clean_up {
namespace {

using switchover::print_step;
using switchover::SwitchoverJournal;

struct CleanedNode {
  explicit CleanedNode(const Endpoint& endpoint) : session(endpoint.connect()) {
    has_ddlrepl = endpoint.database_exists() && has_extension(session, "ddlrepl");
    has_follower = endpoint.database_exists() && follow::has_followers(session);
    if (has_ddlrepl) session = switchover::open_session(endpoint);
    if (has_ddlrepl || has_follower) origin = session.value("SELECT ddlrepl.origin()");
  }

  void read_state() {
    if (!has_ddlrepl) return;
    switchover::lock_node(session);
    journal = switchover::read_journal(session);
    is_fenced = switchover::is_fenced(session);
  }

  Connection session;
  bool has_ddlrepl = false;
  bool has_follower = false;
  std::string origin;
  std::optional<SwitchoverJournal> journal;
  bool is_fenced = false;
};

class CleanUp {
 public:
  // Fails if the pair is not ready. Changes nothing.
  explicit CleanUp(CommandOptions options)
      : options_(std::move(options)), old_(reach("publisher", options_.from)), new_(reach("subscriber", options_.to)) {
    if (old_.has_ddlrepl && old_.origin == new_.origin)
      fail({.text = "--from and --to name the same database", .hint = "Name the old primary and the new one."});
    old_.read_state();
    new_.read_state();
    if (!old_.journal || new_.is_fenced) std::swap(old_, new_);
    if (!old_.journal && !new_.journal && (old_.origin.empty() || new_.origin.empty())) return;
    if (!old_.journal || new_.is_fenced || !old_.journal->finished) {
      fail({.text = "no switchover between these databases has been finished",
            .hint = "Run ddlrepl switchover first, or again if it was cut short."});
    }
    journal_ = *old_.journal;
    has_work_ = true;
    require_same_pair();
    require_no_consumer();
  }

  const std::string& database() const { return options_.database; }

  void run() {
    if (!has_work_) return print_step("there is nothing to remove");
    end_way_back();
    for (const check::Consumer& consumer : check::read_consumers(old_.session, {})) {
      switchover::drop_slot(old_.session, consumer.slot);
      print_step("dropped slot " + in_quotes(consumer.slot) + " of the old primary, whose consumer has moved");
    }
    if (new_.has_ddlrepl) clean_new_primary();
    if (new_.has_follower) {
      new_.session.query("SET client_min_messages = warning; DROP SCHEMA ddlrepl CASCADE");
      print_step("dropped the follower's schema on the new primary");
    }
    clean_old_primary();
  }

 private:
  Endpoint reach(const char* side, const std::string& dsn) const {
    return Endpoint(side, dsn, !options_.no_password,
                    options_.database.empty() ? MissingDatabase::refused : MissingDatabase::allowed)
        .with_lock_timeout(options_.timeout);
  }

  bool has_way_back() {
    return !journal_.reverse_slot.empty() &&
           old_.session.holds(
               std::string("count(*) > 0 FROM pg_subscription WHERE subname = $1 AND ") + kOfThisDatabase,
               {journal_.subscription});
  }

  // A failover gives the new primary another origin, but keeps a failover slot. An earlier run has dropped its
  // extension only after the way back.
  void require_same_pair() {
    const bool has_slot = new_.session.holds(
        "count(*) > 0 FROM pg_replication_slots WHERE slot_name = $1 AND database = current_database()",
        {journal_.reverse_slot});
    if (has_slot || (new_.origin.empty() ? !has_way_back() : new_.origin == journal_.new_primary)) return;
    fail({.text = "the old primary has been switched over to another database than this one",
          .hint = "Name the two databases of the switchover in --from and --to."});
  }

  void require_no_consumer() {
    std::vector<Problem> problems;
    for (const check::Consumer& consumer : check::read_consumers(old_.session, {})) {
      const bool is_carried = std::ranges::count(journal_.consumers, consumer.slot, &check::Consumer::slot) > 0;
      const bool has_left =
          is_carried &&
          old_.session.holds("NOT active AND confirmed_flush_lsn >= $2 FROM pg_replication_slots WHERE slot_name = $1",
                             {consumer.slot, journal_.last_position});
      if (has_left) continue;
      problems.push_back({.text = consumer.description() + " still depends on the old primary",
                          .hint = is_carried ? "Let its consumer read it to its end, and move that to the new primary."
                                             : "Start its consumer anew from the new primary, and drop the slot."});
    }
    if (!problems.empty()) throw CommandFailure(std::move(problems));
  }

  void end_way_back() {
    if (has_way_back()) {
      const std::string subscription = "SUBSCRIPTION " + old_.session.identifier(journal_.subscription);
      old_.session.query("ALTER " + subscription + " DISABLE; ALTER " + subscription + " SET (slot_name = NONE)");
      old_.session.query("DROP " + subscription);
      print_step("dropped subscription " + in_quotes(journal_.subscription) + " of the old primary, and its slot");
    }
    within(options_.timeout, [&] { switchover::drop_slot(new_.session, journal_.reverse_slot); });
    if (new_.has_ddlrepl)
      new_.session.query("DELETE FROM ddlrepl.older_followers WHERE slot = $1", {journal_.reverse_slot});
  }

  // Sessions queue behind the locks that it waits for, so it waits only briefly, and tries again.
  void run_beside_application(Connection& session, const std::string& sql) const {
    const Deadline deadline(options_.timeout);
    for (;; wait_briefly()) {
      try {
        session.query("SET LOCAL lock_timeout = '100ms';" + sql);
        return;
      } catch (const CommandFailure& failure) {
        if (!core::contains({"55P03", "40P01"}, failure.first().sqlstate)) throw;
      }
    }
  }

  // Where ddlrepl.publications is a catalog to decoding, a slot has to be past its last change before it is dropped.
  void await_consumers_of_new_primary() {
    constexpr int kPatienceSeconds = 15;
    if (new_.session.holds("reloptions IS NULL FROM pg_class WHERE oid = 'ddlrepl.publications'::regclass")) return;
    if (journal_.unpublished_at.empty()) {
      journal_.unpublished_at = position_to_reach(new_.session);
      switchover::write_journal(old_.session, journal_);
    }
    if (const auto late =
            switchover::wait_for_consumers(new_.session, check::read_consumers(new_.session, {}),
                                           journal_.unpublished_at, std::min(options_.timeout, kPatienceSeconds))) {
      fail({.text = "the new primary's extension is needed until " + late->description() + " has been read up to " +
                    journal_.unpublished_at,
            .hint = "Let its consumer catch up."});
    }
  }

  void drop_publication(Connection& session, const char* node) {
    if (!missing_publications(session, {journal_.publication}).empty()) return;
    run_beside_application(session, "DROP PUBLICATION " + session.identifier(journal_.publication));
    print_step("dropped publication " + in_quotes(journal_.publication) + " of the " + node);
  }

  // Only the command with which a consumer has connected tells which publications it takes.
  void clean_new_primary() {
    Connection& session = new_.session;
    const Strings readers = session.column(R"(
      SELECT slot_name FROM pg_replication_slots LEFT JOIN pg_stat_activity ON pid = active_pid
      WHERE database = current_database() AND plugin = 'pgoutput' AND (
        query LIKE 'START\_REPLICATION %publication\_names %)' AND
        strpos(lower(substring(query FROM 'publication_names.*')), lower($1)) = 0 AND $1 !~ '["'']') IS NOT TRUE ORDER BY 1)",
                                           {journal_.publication});
    if (readers.empty()) {
      drop_publication(session, "new primary");
    } else if (missing_publications(session, {journal_.publication}).empty()) {
      print_step("kept publication " + in_quotes(journal_.publication) + " of the new primary, which slot " +
                 some_of(readers) + " may read");
    }
    const Strings users = session.column(std::string(R"(
      SELECT format('publication "%s"', pubname) FROM pg_publication JOIN ddlrepl.publications ON publication = pubname
      UNION SELECT format('slot "%s"', slot_name) FROM pg_replication_slots WHERE database = current_database() AND plugin = 'ddlrepl'
      UNION SELECT format('subscription "%s"', subname) FROM pg_subscription WHERE )") +
                                         kOfThisDatabase);
    if (!users.empty()) return print_step("kept the extension on the new primary, for " + some_of(users));
    await_consumers_of_new_primary();
    run_beside_application(session, "DROP EXTENSION ddlrepl");
    print_step("dropped the extension on the new primary");
  }

  // The fence goes with the extension. The setting takes its place, for the sessions that connect from now on.
  void clean_old_primary() {
    Connection& session = old_.session;
    drop_publication(session, "old primary");
    session.query("ALTER DATABASE " + session.identifier(session.value("SELECT current_database()")) +
                  " SET default_transaction_read_only = on");
    session.query(R"(SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity
      WHERE datname = current_database() AND backend_type = 'client backend' AND pid <> pg_backend_pid())");
    run_beside_application(session, "SELECT ddlrepl.unfence(); DROP EXTENSION ddlrepl");
    print_step("dropped the extension on the old primary, whose database is now read-only by default");
  }

  const CommandOptions options_;
  CleanedNode old_;
  CleanedNode new_;
  SwitchoverJournal journal_;
  bool has_work_ = false;
};

}  // namespace

bool run(const CommandOptions& options) {
  catch_signals();
  const char* advice = "Nothing has been changed.";
  try {
    std::list<CleanUp> pairs;
    for (const CommandOptions& one : options_for_each_database(options))
      about_database(one.database, [&] { pairs.emplace_back(one); });
    advice = "Run this command again to finish.";
    for (CleanUp& pair : pairs) about_database(pair.database(), [&] { pair.run(); });
    return true;
  } catch (const std::exception& error) {
    print_error(error);
    print_message("hint", advice);
    return false;
  }
}

}  // namespace ddlrepl::cli::clean_up
