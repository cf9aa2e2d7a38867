#include "cli/switchover/handover.hpp"

#include <algorithm>

#include "cli/check/consumers.hpp"
#include "cli/diff/proof.hpp"
#include "cli/diff/schema.hpp"
#include "cli/findings.hpp"
#include "cli/switchover/carried_slots.hpp"
#include "cli/switchover/follower.hpp"
#include "cli/switchover/reverse.hpp"
#include "cli/switchover/reverse_checks.hpp"
#include "cli/switchover/standbys.hpp"
#include "cli/unreplicated/publications.hpp"

namespace ddlrepl::cli::switchover {
namespace {

using std::chrono::milliseconds;

std::string set_lock_timeout(Duration limit) {
  return "SET lock_timeout = " + std::to_string(std::chrono::duration_cast<milliseconds>(limit).count());
}

// Where clients are to go, for the fence's error message.
std::string address_of(const Endpoint& endpoint) {
  return "database " + in_quotes(endpoint.database()) + " at " + endpoint.keywords().at("host") + ", port " +
         endpoint.keywords().at("port");
}

// DROP SUBSCRIPTION comes later, because rolling it back would lose the subscription's position.
void end_subscription(Connection& new_primary, const std::string& name) {
  const std::string alter = "ALTER SUBSCRIPTION " + new_primary.identifier(name);
  new_primary.query(
      alter + " DISABLE;" + alter +
      " SET (slot_name = NONE); SELECT ddlrepl.resume(), ddlrepl.unfence(); DELETE FROM ddlrepl.copied_large_objects");
  // Otherwise DROP SUBSCRIPTION and the application's DROP TABLE delete the same row, and one of them fails.
  new_primary.query(
      std::string(
          "DELETE FROM pg_subscription_rel USING pg_subscription s WHERE s.oid = srsubid AND subname = $1 AND ") +
          kOfThisDatabase,
      {name});
}

}  // namespace

void try_again_later(const std::string& reason) { fail({.text = reason, .sqlstate = "55P03"}); }

Handover::Handover(DatabaseMove& move, SwitchoverNodes& nodes, SwitchoverLink link, SwitchoverProgress& progress)
    : move_(move),
      nodes_(nodes),
      options_(move.options),
      progress_(progress),
      link_(std::move(link)),
      subscriptions_{link_.subscription},
      ignored_(options_.ignore),
      comparison_{options_, nodes.old_endpoint, nodes.new_endpoint, subscriptions_, ignored_},
      old_has_standby_(has_synchronous_standby(nodes.old_primary, link_.subscription.name)),
      new_has_standby_(has_synchronous_standby(nodes.new_primary, link_.subscription.name)),
      cargo_(nodes, options_, link_.subscription.name),
      fence_(open_session(nodes.old_endpoint)) {
  const std::optional<SwitchoverJournal>& earlier = move.journal;
  journal_ = {.new_primary = nodes.new_primary.value("SELECT ddlrepl.origin()"),
              .subscription = link_.subscription.name,
              .slot = link_.subscription.slot,
              .publication = link_.publication,
              .was_fenced = earlier ? earlier->was_fenced || earlier->finished : is_fenced(nodes.old_primary),
              .with_all_databases = options_.all_databases};
}

void Handover::begin(const std::string& activity) {
  note(activity);
  print_step(activity);
}

// Comparing and copying take as long as they take. The timeout bounds each wait, and those for locks among them.
void Handover::prove() {
  if (is_babelfish(nodes_.old_primary) && !is_babelfish(nodes_.new_primary)) list_untranslated(nodes_.new_primary);
  begin("waiting for the subscriber to catch up");
  await_subscriber();
  await_standbys();
  if (options_.carry_slots) try_carrying_slots();

  // A run that has moved other databases has compared these rows too, and both fences have held since.
  const bool compares_rows =
      !options_.no_compare_rows && !(progress_.past_return && move_.journal && is_fenced(nodes_.new_primary));
  begin(compares_rows ? "comparing the schemas and the rows" : "comparing the schemas");
  decided_events_ = count_decided_events(nodes_.new_primary);
  const PublicationScope scope = compare_schemas();
  if (compares_rows) diff::require_same_rows(comparison_, scope.tables);

  begin("copying large objects and unlogged tables");
  cargo_.copy_ahead();
  analyze_unlogged_tables(nodes_.new_primary);
  try_mirroring();
  prepare_reverse();
}

void Handover::approach() {
  begin("waiting for open transactions, and for the lag to shrink");
  within(options_.timeout, [&] { wait_for_open_writers(nodes_.old_primary); });
  await_subscriber();
  note("comparing the schemas again");
  compare_schemas();
  cargo_.copy_ahead();
  if (!options_.carry_slots) return;
  note("making the slots that are carried");
  journal_.consumers = consumers_to_carry();
  within(options_.timeout, [&] { reserve_slots(nodes_, journal_.consumers); });
}

void Handover::get_ready(Duration limit) {
  note("waiting for the lag to shrink");
  within(options_.timeout, [&] { wait_for_small_lag(nodes_, link_.subscription); });
  limit_ = limit;
  if (old_has_standby_) standby_watch_ = open_session(nodes_.old_endpoint);
  for (Connection* session : {&fence_, &nodes_.old_primary, &nodes_.new_primary})
    session->query(set_lock_timeout(limit));
}

void Handover::await_subscriber() {
  note("waiting for the subscriber to catch up");
  within(options_.timeout, [&] { wait_for_subscriber(nodes_, link_.subscription); });
  note("waiting for the subscriber to build its queued indexes");
  within(options_.timeout, [&] { wait_for_index_builds(nodes_.new_primary, options_.timeout); });
}

// A standby that does not answer has to be found out before the fence commits, and not by the commits that follow.
void Handover::await_standbys(std::optional<Duration> limit_in_pause) {
  const auto await = [&](Connection session, const std::string& side) {
    note("waiting for the " + side + "'s synchronous standby");
    if (standbys_confirm_within(std::move(session), limit_in_pause.value_or(std::chrono::seconds(options_.timeout))))
      return;
    if (!limit_in_pause) throw TimedOut();
    try_again_later("the " + side + "'s synchronous standby is slow to answer");
  };
  if (old_has_standby_)
    await(limit_in_pause ? std::move(*standby_watch_) : open_session(nodes_.old_endpoint), "publisher");
  if (new_has_standby_) await(open_session(nodes_.new_endpoint), "subscriber");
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

std::vector<check::Consumer> Handover::consumers_to_carry() {
  return check::read_consumers(nodes_.old_primary, {link_.subscription.slot});
}

// A slot that cannot be carried is found before the comparison, which may take hours.
void Handover::try_carrying_slots() {
  note("making the slots that are carried");
  journal_.consumers = consumers_to_carry();
  within(options_.timeout, [&] { reserve_slots(nodes_, journal_.consumers); });
  release_slots(nodes_);
  if (!options_.reverse) return;
  note("waiting for the other consumers to catch up");
  const std::string position = position_to_reach(nodes_.old_primary);
  if (const auto late = wait_for_consumers(nodes_.old_primary, journal_.consumers, position, options_.timeout)) {
    fail({.text = late->description() + " has not caught up after " + counted(options_.timeout, "second"),
          .hint = "Start its consumer, or drop the slot, or leave out --reverse.",
          .detail = "The way back can begin only when the old primary's slots have been read to their end."});
  }
}

// In the new primary's open transaction.
MirrorScript Handover::mirror(Cargo::Part part) {
  if (!options_.carry_slots) return cargo_.mirror_state(part);
  Connection& new_primary = nodes_.new_primary;
  NameMappings mappings;
  mappings.add_stored(new_primary);
  const bool may_be_read = std::ranges::count(journal_.consumers, "pgoutput", &check::Consumer::plugin) > 0;
  const Strings own_slots = {reverse_slot_name(nodes_.old_primary), pattern_slot_name(nodes_.old_primary)};
  const PublicationScripts publications =
      mirror_publications(nodes_.old_primary, new_primary, mappings, link_.publication, may_be_read,
                          check::read_consumers(new_primary, own_slots).empty());
  new_primary.query(check::kConfirmStandbys);
  if (!publications.create.sql.empty()) new_primary.query(publications.create.sql);
  MirrorScript done = cargo_.mirror_state(part);
  if (!publications.complete.empty()) new_primary.query(publications.complete);
  require_updatable(nodes_, false);
  done.append(publications.create);
  return done;
}

// What the new primary rejects is found before writes are paused. A migration that is on its way can be the cause, too.
void Handover::try_mirroring() {
  constexpr int kAttempts = 3;
  for (int attempt = 1;; attempt++) {
    note("trying the roles and settings on the subscriber");
    nodes_.new_primary.query("BEGIN");
    try {
      for (const Problem& warning :
           mirror(progress_.past_return ? Cargo::Part::all_but_roles : Cargo::Part::all).warnings)
        print_message("warning", warning);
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
  if (!options_.reverse) return;
  begin("publishing the subscriber, for the way back");
  nodes_.new_primary.query(check::kConfirmStandbys);
  if (publish_new_primary(nodes_, link_.publication)) move_.created_publication = link_.publication;
  create_reverse_slot(nodes_, slot, journal_.subscription);
  journal_.reverse_slot = slot;
  journal_.reverse_options = options_for_way_back(nodes_, journal_.subscription).clause;
}

void Handover::raise_fence() {
  fence_.query("BEGIN");
  fence_.query(check::kConfirmStandbys);
  fence_.query("SELECT ddlrepl.fence($1)",
               {"A switchover has made " + address_of(nodes_.new_endpoint) + " the primary."});
}

void Handover::receive_the_rest() {
  Connection& new_primary = nodes_.new_primary;
  note("waiting for the last write to arrive");
  if (!wait_for_subscriber(nodes_, link_.subscription, limit_)) try_again_later("the subscriber is slow to catch up");
  if (!link_.subscription.is_follower && new_primary.holds("EXISTS (TABLE ddlrepl.index_queue)"))
    try_again_later("the subscriber has an index to build");
  check_again(nodes_, link_, options_.reverse);
  if (count_decided_events(new_primary) != decided_events_)
    fail({.text = "the subscriber has skipped, overridden or approved an event since the comparison began",
          .hint = "Run this command again, so that it compares what came of that."});
  if (options_.carry_slots) {
    const std::vector<check::Consumer> now = consumers_to_carry();
    if (!std::ranges::equal(now, journal_.consumers, {}, &check::Consumer::slot, &check::Consumer::slot))
      try_again_later("a replication slot has been made or dropped");
    for (const check::Consumer& consumer : now) {
      if (consumer.is_lost)
        fail({.text = consumer.description() + " has been lost meanwhile",
              .hint = "Start its consumer anew, or drop the slot."});
    }
    journal_.last_position = nodes_.old_primary.value("SELECT pg_current_wal_insert_lsn()");
  }

  note("copying what has changed meanwhile");
  cargo_.copy_rest();
  await_standbys(limit_);
}

void Handover::compare_roles() { has_same_roles_ = cargo_.has_same_roles(); }

void Handover::carry_roles() {
  if (has_same_roles_) return;
  note("carrying the roles");
  nodes_.new_primary.query("BEGIN");
  const MirrorScript done = cargo_.mirror_state(Cargo::Part::roles);
  nodes_.new_primary.query("COMMIT");
  carried_roles_.append(done);
}

void Handover::open_new_primary() {
  Connection& new_primary = nodes_.new_primary;
  note("opening the new primary");
  new_primary.query("BEGIN");
  carried_ = mirror(options_.all_databases ? Cargo::Part::all_but_roles : Cargo::Part::all);
  (link_.subscription.is_follower ? end_follower : end_subscription)(new_primary, journal_.subscription);
  journal_.reverse_start = new_primary.value("SELECT pg_current_wal_insert_lsn()");
  write_journal(fence_, journal_);
  move_.journal = journal_;
}

void Handover::commit_fence() {
  note("committing the fence");
  committing_ = &fence_;
  send_commit(fence_, old_has_standby_);
}

void Handover::commit_new_primary() {
  note("committing on the new primary");
  committing_ = &nodes_.new_primary;
  send_commit(nodes_.new_primary, new_has_standby_);
}

void Handover::await_commit() {
  if (!committing_->answers_within(std::chrono::seconds(options_.timeout))) throw TimedOut();
  committing_->receive();
  move_.has_moved = committing_ == &nodes_.new_primary;
}

void Handover::start_slots() {
  note("starting the slots that are carried");
  start_carried_slots(nodes_, journal_);
}

void Handover::roll_back() {
  for (Connection* session : {&fence_, &nodes_.old_primary, &nodes_.new_primary}) session->roll_back();
}

void Handover::end_pause() {
  for (Connection* session : {&nodes_.old_primary, &nodes_.new_primary})
    session->query(set_lock_timeout(std::chrono::seconds(options_.timeout)));
}

void Handover::report() {
  carried_.append(carried_roles_);
  for (const auto& [type, name] : carried_.changed) print_step("carried over " + type + ' ' + name);
}

}  // namespace ddlrepl::cli::switchover
