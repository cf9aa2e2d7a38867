#include "cli/switchover/handover.hpp"

#include <cstdio>

#include "cli/interrupt.hpp"
#include "cli/scope.hpp"
#include "cli/switchover/reverse.hpp"
#include "cli/unreplicated/rowversions.hpp"
#include "cli/unreplicated/settings.hpp"

namespace ddlrepl::cli::switchover {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::milliseconds;

// The first pause is given up before the server's search for deadlocks, at one second, could end a writer.
constexpr milliseconds kFirstPauseLimit{800};

std::string seconds_since(Clock::time_point start) {
  char text[32];
  std::snprintf(text, sizeof text, "%.3f seconds", std::chrono::duration<double>(Clock::now() - start).count());
  return text;
}

std::string set_lock_timeout(Duration limit) {
  return "SET lock_timeout = " + std::to_string(std::chrono::duration_cast<milliseconds>(limit).count());
}

// Where clients are to go, for the fence's error message.
std::string address_of(const Endpoint& endpoint) {
  return "database " + in_quotes(endpoint.database()) + " at " + endpoint.keywords().at("host") + ", port " +
         endpoint.keywords().at("port");
}

}  // namespace

Handover::Handover(SwitchoverNodes& nodes, const CommandOptions& options, SwitchoverProgress& progress)
    : nodes_(nodes),
      options_(options),
      progress_(progress),
      link_(check_nodes(nodes, options)),
      is_translated_(is_babelfish(nodes.old_primary) && !is_babelfish(nodes.new_primary)),
      large_objects_(is_fenced(nodes.new_primary)) {
  const std::optional<SwitchoverJournal> earlier = read_journal(nodes.old_primary);
  journal_ = {.new_primary = nodes.new_primary.value("SELECT ddlrepl.origin()"),
              .subscription = link_.subscription.name,
              .slot = link_.subscription.slot,
              .publication = link_.publication,
              .was_fenced = earlier ? earlier->was_fenced || earlier->finished : is_fenced(nodes.old_primary)};
}

void Handover::begin(const std::string& activity) { print_step(progress_.activity = activity); }

SwitchoverJournal Handover::run() {
  progress_.may_undo = true;
  if (is_translated_) list_untranslated(nodes_.new_primary);
  begin("waiting for the subscriber to catch up");
  wait_for_subscriber(nodes_, link_.subscription);
  progress_.activity = "waiting for the subscriber to build its queued indexes";
  wait_for_index_builds(nodes_.new_primary, options_.timeout);

  begin("copying large objects and unlogged tables");
  large_objects_.copy_changes(nodes_.old_primary, nodes_.new_primary);
  unlogged_tables_.copy_changes(nodes_.old_primary, nodes_.new_primary, false);
  // A trial, so that a setting that the new primary rejects is found before writes are paused.
  nodes_.new_primary.query("BEGIN");
  apply_settings_and_mappings(true);
  nodes_.new_primary.roll_back();
  progress_.activity = "advancing the subscriber's ROWVERSION counter";
  const bool rowversions = !is_translated_ && has_rowversions(nodes_.old_primary);
  if (rowversions) advance_rowversions(nodes_.old_primary, nodes_.new_primary);
  prepare_reverse();

  for (Duration limit = kFirstPauseLimit;; limit *= 2) {
    begin("waiting for open transactions, and for the lag to shrink");
    wait_for_open_writers(nodes_.old_primary);
    large_objects_.copy_changes(nodes_.old_primary, nodes_.new_primary);
    if (rowversions) advance_rowversions(nodes_.old_primary, nodes_.new_primary);
    wait_for_small_lag(nodes_, link_.subscription);
    if (try_pause(limit)) return journal_;
  }
}

// Making a slot waits for running transactions in all of the server's databases, so it must not be done in the pause.
void Handover::prepare_reverse() {
  const std::string slot = reverse_slot_name(nodes_.old_primary);
  drop_slot(nodes_.new_primary, slot);
  if (!options_.reverse) return;
  begin("publishing the subscriber, for the way back");
  if (publish_new_primary(nodes_, link_.publication)) progress_.created_publication = link_.publication;
  nodes_.new_primary.query("SELECT pg_create_logical_replication_slot($1, 'pgoutput')", {slot});
  journal_.reverse_slot = slot;
}

// Returns false if something took longer than `limit`. The writers that waited then go on, and see no error.
bool Handover::try_pause(Duration limit) {
  Connection fence = open_session(nodes_.old_endpoint);
  const auto on_all = [&](const std::string& sql) {
    for (Connection* connection : {&fence, &nodes_.old_primary, &nodes_.new_primary}) connection->query(sql);
  };
  on_all(set_lock_timeout(limit));
  begin("pausing writes on the old primary");
  const Clock::time_point start = Clock::now();
  try {
    hand_over_while_paused(fence, limit);
    print_step("the new primary takes writes; they were paused for " + seconds_since(start));
  } catch (const CommandFailure& failure) {
    // A lock that took too long, a deadlock, or a prepared transaction.
    if (progress_.past_return || !core::contains({"55P03", "40P01", "55006"}, failure.first().sqlstate)) throw;
    for (Connection* connection : {&fence, &nodes_.old_primary, &nodes_.new_primary}) connection->roll_back();
    print_step("writes go on after a pause of " + seconds_since(start) + " (" + failure.what() + "); trying again");
  }
  const CleaningUp uninterrupted;
  on_all("SET lock_timeout = 0");
  return progress_.past_return;
}

void Handover::hand_over_while_paused(Connection& fence, Duration limit) {
  Connection& old_primary = nodes_.old_primary;
  Connection& new_primary = nodes_.new_primary;
  fence.query("BEGIN");
  fence.query("SELECT ddlrepl.fence($1)",
              {"A switchover has made " + address_of(nodes_.new_endpoint) + " the primary."});

  progress_.activity = "waiting for the last write to arrive";
  const long long sequences = std::stoll(old_primary.value("SELECT ddlrepl.sync_sequences()"));
  if (!wait_for_subscriber(nodes_, link_.subscription, limit))
    fail({.text = "the subscriber is slow to catch up", .sqlstate = "55P03"});
  require_same_tables(nodes_, link_, options_.reverse);
  print_step("the last write has arrived, with the positions of " + counted(sequences, "sequence"));

  progress_.activity = "copying what has changed meanwhile";
  const std::size_t objects = large_objects_.copy_changes(old_primary, new_primary);
  const std::size_t tables = unlogged_tables_.copy_changes(old_primary, new_primary, true);
  if (objects + tables > 0)
    print_step("copied " + counted(objects, "large object") + " and " + counted(tables, "unlogged table") +
               " that had changed meanwhile");

  if (!is_translated_ && has_rowversions(old_primary)) {
    advance_rowversions(old_primary, new_primary);
    print_step("new ROWVERSION values will be above the old primary's");
  }

  // DROP SUBSCRIPTION comes later, because rolling it back would lose the subscription's position.
  progress_.activity = "opening the new primary";
  new_primary.query("BEGIN");
  const Strings carried = apply_settings_and_mappings(false);
  const std::string alter = "ALTER SUBSCRIPTION " + new_primary.identifier(journal_.subscription);
  new_primary.query(
      alter + " DISABLE;" + alter +
      " SET (slot_name = NONE); SELECT ddlrepl.resume(), ddlrepl.unfence(); DELETE FROM ddlrepl.copied_large_objects");
  journal_.reverse_start = new_primary.value("SELECT pg_current_wal_insert_lsn()");
  write_journal(fence, journal_);

  check_interrupt();
  const CleaningUp uninterrupted;
  progress_.may_have_fenced = true;
  fence.query("COMMIT");
  new_primary.query("COMMIT");
  progress_.past_return = true;
  set_deadline(std::nullopt);
  for (const std::string& what : carried) print_step("carried over " + what);
  print_step("the old primary is fenced");
}

Strings Handover::apply_settings_and_mappings(bool print_warnings) {
  Strings carried;
  if (is_translated_) return carried;
  const auto apply = [&](const std::string& kind, const MirrorScript& script) {
    nodes_.new_primary.run_secretly(script.sql);
    for (const std::string& name : script.changed) carried.push_back(kind + name);
    for (const Problem& warning : script.warnings) {
      if (print_warnings) print_message("warning", warning);
    }
  };
  apply("setting ", mirror_settings(nodes_.old_primary, nodes_.new_primary));
  apply("the user mapping for ", mirror_user_mappings(nodes_.old_primary, nodes_.new_primary));
  return carried;
}

}  // namespace ddlrepl::cli::switchover
