#include "cli/switchover/handover.hpp"

#include <cstdio>

#include "cli/diff/live_schema.hpp"
#include "cli/diff/proof.hpp"
#include "cli/findings.hpp"
#include "cli/switchover/reverse.hpp"
#include "cli/switchover/reverse_checks.hpp"
#include "cli/switchover/standbys.hpp"

namespace ddlrepl::cli::switchover {
namespace {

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

// Ends a pause as a lock that took too long does.
[[noreturn]] void try_again_later(const std::string& reason) { fail({.text = reason, .sqlstate = "55P03"}); }

}  // namespace

Handover::Handover(SwitchoverNodes& nodes, const CommandOptions& options, SwitchoverLink link,
                   SwitchoverProgress& progress)
    : nodes_(nodes),
      options_(options),
      progress_(progress),
      link_(std::move(link)),
      subscriptions_{link_.subscription},
      ignored_(options.ignore),
      comparison_{options, nodes.old_endpoint, nodes.new_endpoint, subscriptions_, ignored_},
      old_has_standby_(has_synchronous_standby(nodes.old_primary, link_.subscription.name)),
      new_has_standby_(has_synchronous_standby(nodes.new_primary, link_.subscription.name)),
      cargo_(nodes, options, link_.subscription.name) {
  const std::optional<SwitchoverJournal> earlier = read_journal(nodes.old_primary);
  journal_ = {.new_primary = nodes.new_primary.value("SELECT ddlrepl.origin()"),
              .subscription = link_.subscription.name,
              .slot = link_.subscription.slot,
              .publication = link_.publication,
              .was_fenced = earlier ? earlier->was_fenced || earlier->finished : is_fenced(nodes.old_primary)};
}

void Handover::begin(const std::string& activity) { print_step(progress_.activity = activity); }

// Comparing and copying take as long as they take. The timeout bounds each wait, and those for locks among them.
SwitchoverJournal Handover::run() {
  progress_.may_undo = true;
  if (is_babelfish(nodes_.old_primary) && !is_babelfish(nodes_.new_primary)) list_untranslated(nodes_.new_primary);
  begin("waiting for the subscriber to catch up");
  await_subscriber();
  await_standbys();

  begin(options_.no_compare_rows ? "comparing the schemas" : "comparing the schemas and the rows");
  decided_events_ = count_decided_events(nodes_.new_primary);
  const PublicationScope scope = compare_schemas();
  if (!options_.no_compare_rows) diff::require_same_rows(comparison_, scope.tables);

  begin("copying large objects and unlogged tables");
  cargo_.copy_ahead();
  try_mirroring();
  prepare_reverse();

  std::optional<Clock::time_point> last_attempt;
  for (Duration limit = kFirstPauseLimit;; limit *= 2) {
    begin("waiting for open transactions, and for the lag to shrink");
    within(options_.timeout, [&] { wait_for_open_writers(nodes_.old_primary); });
    await_subscriber();
    progress_.activity = "comparing the schemas again";
    compare_schemas();
    cargo_.copy_ahead();
    progress_.activity = "waiting for the lag to shrink";
    within(options_.timeout, [&] { wait_for_small_lag(nodes_, link_.subscription); });
    const Duration timeout = std::chrono::seconds(options_.timeout);
    if (!last_attempt) last_attempt = Clock::now() + timeout;
    if (try_pause(std::min(limit, timeout))) return journal_;
    if (Clock::now() > *last_attempt) throw TimedOut();
  }
}

void Handover::await_subscriber() {
  progress_.activity = "waiting for the subscriber to catch up";
  within(options_.timeout, [&] { wait_for_subscriber(nodes_, link_.subscription); });
  progress_.activity = "waiting for the subscriber to build its queued indexes";
  within(options_.timeout, [&] { wait_for_index_builds(nodes_.new_primary, options_.timeout); });
}

// A standby that does not answer has to be found out before the fence commits, and not by the commits that follow.
void Handover::await_standbys(std::optional<Duration> limit_in_pause) {
  const auto await = [&](const Endpoint& endpoint, const std::string& side) {
    progress_.activity = "waiting for the " + side + "'s synchronous standby";
    if (standbys_confirm_within(open_session(endpoint),
                                limit_in_pause.value_or(std::chrono::seconds(options_.timeout))))
      return;
    if (!limit_in_pause) throw TimedOut();
    try_again_later("the " + side + "'s synchronous standby is slow to answer");
  };
  if (old_has_standby_) await(nodes_.old_endpoint, "publisher");
  if (new_has_standby_) await(nodes_.new_endpoint, "subscriber");
}

PublicationScope Handover::compare_schemas() {
  PublicationScope scope;
  std::vector<diff::Difference> differences;
  std::vector<diff::Difference> own_additions;
  for (diff::Difference& difference : diff::compare_schemas_live(comparison_, scope))
    (diff::is_own_addition(difference) ? own_additions : differences).push_back(std::move(difference));
  diff::require_no_schema_differences(differences);
  if (options_.reverse) require_way_back(nodes_.new_primary, own_additions);
  Strings names;
  for (const diff::Difference& own : own_additions) {
    if (reported_additions_.insert(own.key).second)
      names.push_back((own.changes.empty() ? "" : "privileges on ") + own.key.type + ' ' + own.key.identity);
  }
  if (!names.empty())
    print_message("warning", Problem{.text = "the new primary keeps what only it has: " + some_of(names),
                                     .hint = "ddlrepl diff lists all of it."});
  return scope;
}

// What the new primary rejects is found before writes are paused. A migration that is on its way can be the cause, too.
void Handover::try_mirroring() {
  constexpr int kAttempts = 3;
  for (int attempt = 1;; attempt++) {
    progress_.activity = "trying the roles and settings on the subscriber";
    nodes_.new_primary.query("BEGIN");
    try {
      for (const Problem& warning : cargo_.mirror_state().warnings) print_message("warning", warning);
      return nodes_.new_primary.roll_back();
    } catch (const CommandFailure& failure) {
      if (attempt == kAttempts || failure.first().sqlstate == "55P03") throw;
    }
    nodes_.new_primary.roll_back();
    await_subscriber();
  }
}

// Making a slot waits for running transactions in all of the server's databases, so it must not be done in the pause.
void Handover::prepare_reverse() {
  const Deadline deadline(options_.timeout);
  const std::string slot = reverse_slot_name(nodes_.old_primary);
  drop_slot(nodes_.new_primary, slot);
  if (!options_.reverse) return;
  begin("publishing the subscriber, for the way back");
  if (publish_new_primary(nodes_, link_.publication)) progress_.created_publication = link_.publication;
  create_reverse_slot(nodes_, slot, journal_.subscription);
  journal_.reverse_slot = slot;
  journal_.reverse_options = options_for_way_back(nodes_, journal_.subscription).clause;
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
    within(options_.timeout, [&] { hand_over_while_paused(fence, limit); });
    print_step("the new primary takes writes; they were paused for " + seconds_since(start));
  } catch (const CommandFailure& failure) {
    // A lock that took too long, a deadlock, or a prepared transaction.
    if (progress_.past_return || !core::contains({"55P03", "40P01", "55006"}, failure.first().sqlstate)) throw;
    for (Connection* connection : {&fence, &nodes_.old_primary, &nodes_.new_primary}) connection->roll_back();
    print_step("writes go on after a pause of " + seconds_since(start) + " (" + failure.what() + "); trying again");
  }
  const CleaningUp uninterrupted;
  on_all(set_lock_timeout(std::chrono::seconds(options_.timeout)));
  return progress_.past_return;
}

void Handover::hand_over_while_paused(Connection& fence, Duration limit) {
  Connection& new_primary = nodes_.new_primary;
  fence.query("BEGIN");
  fence.query("SELECT ddlrepl.fence($1)",
              {"A switchover has made " + address_of(nodes_.new_endpoint) + " the primary."});

  progress_.activity = "waiting for the last write to arrive";
  if (!wait_for_subscriber(nodes_, link_.subscription, limit)) try_again_later("the subscriber is slow to catch up");
  if (new_primary.holds("EXISTS (TABLE ddlrepl.index_queue)")) try_again_later("the subscriber has an index to build");
  check_again(nodes_, link_, options_.reverse);
  if (count_decided_events(new_primary) != decided_events_)
    fail({.text = "the subscriber has skipped, overridden or approved an event since the comparison began",
          .hint = "Run this command again, so that it compares what came of that."});

  progress_.activity = "copying what has changed meanwhile";
  cargo_.copy_rest();
  await_standbys(limit);

  // DROP SUBSCRIPTION comes later, because rolling it back would lose the subscription's position.
  progress_.activity = "opening the new primary";
  new_primary.query("BEGIN");
  const MirrorScript carried = cargo_.mirror_state();
  const std::string alter = "ALTER SUBSCRIPTION " + new_primary.identifier(journal_.subscription);
  new_primary.query(
      alter + " DISABLE;" + alter +
      " SET (slot_name = NONE); SELECT ddlrepl.resume(), ddlrepl.unfence(); DELETE FROM ddlrepl.copied_large_objects");
  journal_.reverse_start = new_primary.value("SELECT pg_current_wal_insert_lsn()");
  write_journal(fence, journal_);

  check_interrupt();
  progress_.may_have_fenced = true;
  progress_.activity = "committing the fence";
  commit_durably(fence, old_has_standby_, options_.timeout);
  progress_.activity = "committing on the new primary";
  commit_durably(new_primary, new_has_standby_, options_.timeout);
  progress_.past_return = true;
  for (const auto& [type, name] : carried.changed) print_step("carried over " + type + ' ' + name);
  print_step("the old primary is fenced");
}

}  // namespace ddlrepl::cli::switchover
