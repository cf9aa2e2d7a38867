#include "cli/mend.hpp"

#include <algorithm>

#include "cli/clone/subscription.hpp"
#include "cli/diff/proof.hpp"
#include "cli/diff/schema.hpp"
#include "cli/findings.hpp"
#include "cli/switchover/checks.hpp"
#include "cli/unreplicated/database.hpp"
#include "cli/unreplicated/roles.hpp"

namespace ddlrepl::cli::mend {
namespace {

using switchover::print_step;

// The statements that were waiting in the old slot would otherwise count as differences.
constexpr std::chrono::seconds kPatienceForOldSlot{10};

const std::string kThisSubscription = std::string(" FROM pg_subscription s WHERE subname = $1 AND ") + kOfThisDatabase;

// Rows are about to be replaced, so a name alone is not enough.
SubscriptionLink find_link(switchover::SwitchoverNodes& nodes, const CommandOptions& options) {
  const std::vector<SubscriptionLink> links = switchover::chosen_links(nodes, options);
  if (links.size() > 1)
    fail({.text = "several subscriptions connect these databases", .hint = "Choose one with --subscription."});
  const SubscriptionLink& link = links.front();
  const std::string subscription = "subscription " + in_quotes(link.name);
  if (link.is_follower)
    fail({.text = "mend does not work with ddlrepl follow",
          .hint = "Let a new follower make a copy in a new database."});
  if (!link.reaches_publisher)
    fail({.text = subscription + " cannot connect to the database in --from",
          .hint = "After a failover, give it the new primary's address with ALTER SUBSCRIPTION ... CONNECTION."});
  if (nodes.new_primary.holds(
          "EXISTS (SELECT FROM pg_subscription_rel WHERE srsubid = s.oid AND srsubstate <> 'r')" + kThisSubscription,
          {link.name}))
    fail({.text = subscription + " has not finished its first copy",
          .hint = "Wait for that.  If its slot is lost, clone again."});
  if (nodes.new_primary.holds(
          "EXISTS (SELECT FROM pg_prepared_xacts WHERE starts_with(gid, 'pg_gid_' || s.oid || '_'))" +
              kThisSubscription,
          {link.name}))
    fail({.text = subscription + " has prepared transactions",
          .hint = "End them on the subscriber with ROLLBACK PREPARED.  Their rows are copied if they commit."});
  return link;
}

class Mend {
 public:
  Mend(const CommandOptions& options, const Endpoint& publisher, const Endpoint& subscriber)
      : options_(options),
        nodes_(switchover::open_nodes(publisher, subscriber)),
        publisher_(nodes_.old_primary),
        subscriber_(nodes_.new_primary),
        links_{find_link(nodes_, options)},
        link_(links_.front()),
        alter_("ALTER SUBSCRIPTION " + subscriber_.identifier(link_.name)),
        ignored_(options.ignore),
        comparison_{options, publisher, subscriber, links_, ignored_} {}

  // `advice` is kept up to date with what the user must know after a failure.
  void run(std::string& advice) {
    within(options_.timeout, [&] { switchover::lock_nodes(nodes_); });
    const std::string state = read_status(subscriber_, link_.name).value().state;
    if (state == "gap" || state == "streaming") catches_up_within(publisher_, subscriber_, links_, kPatienceForOldSlot);
    try {
      advice = "Nothing has been changed, but the subscription may be disabled.";
      stop_subscription();
      replace_slot_and_rows(advice);
    } catch (const std::exception&) {
      if (!has_begun_copying_ && state != "disabled") enable_again(advice);
      throw;
    }
    advice =
        "The subscription has a new slot, and its gap is still on record.  Run this command again, or remove the "
        "differences and call ddlrepl.clear_gap.";
    print_step("comparing once more, while the subscription goes on");
    clone::wait_for_stream(subscriber_, link_.name);
    PublicationScope scope;
    diff::require_no_schema_differences(diff::compare_schemas_live(comparison_, scope));
    diff::require_same_rows(comparison_, scope.tables);
    subscriber_.query("SELECT ddlrepl.clear_gap($1)", {link_.name});
    print_step("subscription " + in_quotes(link_.name) + " has no gap any more");
  }

 private:
  void stop_subscription() {
    const Deadline deadline(options_.timeout);
    subscriber_.query(alter_ + " DISABLE");
    while (subscriber_.holds(
        "EXISTS (SELECT FROM pg_stat_subscription WHERE subid = s.oid AND pid IS NOT NULL)" + kThisSubscription,
        {link_.name}))
      sleep_for(std::chrono::milliseconds(10));
  }

  void enable_again(std::string& advice) {
    const CleaningUp cleaning_up;
    try {
      switchover::open_session(nodes_.new_endpoint).query(alter_ + " ENABLE");
      advice = "Nothing has been changed.";
    } catch (const CommandFailure& failure) {
      print_error(failure);
    }
  }

  void replace_slot_and_rows(std::string& advice) {
    print_step("comparing the schemas and the rows");
    const Endpoint& publisher = nodes_.old_endpoint;
    clone::CloneSlot slot(publisher, link_.slot);
    if (publisher_.major() >= clone::kFirstWithFailoverSlots &&
        subscriber_.holds("(to_jsonb(s) -> 'subfailover')::boolean" + kThisSubscription, {link_.name}))
      slot.ask_for_failover();
    Connection hold = publisher.with_lock_timeout(options_.lock_timeout).connect();
    hold.query("BEGIN; SELECT ddlrepl.hold_ddl()");
    const std::string snapshot_name = slot.create(options_.lock_timeout);
    Connection snapshot = clone::join_snapshot(publisher, snapshot_name, options_.lock_timeout);
    Connection stopped = nodes_.new_endpoint.connect();
    stopped.query("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SELECT; SAVEPOINT unlocked");
    snapshot.query("SAVEPOINT unlocked");
    const PublicationScope scope = comparison_.read_published(snapshot);
    // After a gap, an object that only the subscriber has may be one whose DROP was lost.
    diff::require_no_schema_differences(diff::compare_schemas(snapshot, stopped, scope, ignored_));
    for (Connection* side : {&snapshot, &stopped}) side->query("ROLLBACK TO unlocked; RELEASE unlocked");
    hold.roll_back();
    const std::vector<PublishedTable> tables = differing_tables(snapshot, stopped, scope);
    stopped.roll_back();
    clone::TableReaders readers(publisher, snapshot_name, tables, options_);

    has_begun_copying_ = true;
    advice = "The subscription is disabled, and some of its tables may have been copied.  Run this command again.";
    subscriber_.query(R"(INSERT INTO ddlrepl.slots AS s VALUES ($1, '', 'ddlrepl mend has not finished', now())
      ON CONFLICT (subscription) DO UPDATE SET gap = coalesce(s.gap, excluded.gap), gap_since = coalesce(s.gap_since, now()))",
                      {link_.name});
    ProgressLine progress;
    const long long rows = readers.copy_to(nodes_.new_endpoint, progress).rows;
    progress.clear();
    print_step("copied " + counted(rows, "row") + " of " + counted(tables.size(), "table") + " that differed");
    mirror_what_events_carry(snapshot, scope);
    snapshot.roll_back();
    resume_with(slot, scope, tables);
  }

  std::vector<PublishedTable> differing_tables(Connection& snapshot, Connection& stopped,
                                               const PublicationScope& scope) {
    std::set<std::string> names;
    for (const diff::Difference& difference : diff::compare_rows(comparison_, snapshot, stopped, scope.tables))
      names.insert(difference.key.identity);
    // The next node of a cascade would take a view's rows for those of a table. The last comparison names the view.
    const bool is_read =
        subscriber_.holds("EXISTS (SELECT FROM pg_replication_slots WHERE database = current_database())");
    std::vector<PublishedTable> tables;
    for (const PublishedTable& table : scope.tables) {
      if (!names.contains(table.name) || (table.is_materialized_view && is_read)) continue;
      require_nothing_of_its_own(table);
      tables.push_back(table);
    }
    return tables;
  }

  void require_nothing_of_its_own(const PublishedTable& table) {
    Strings known = table.columns;
    core::add_all(known, table.left_out);
    const Strings own = subscriber_.column(R"(
      SELECT format('column %I', attname) FROM pg_attribute
      WHERE attrelid = $1::regclass AND attnum > 0 AND NOT attisdropped AND attgenerated = '' AND attname <> ALL ($2)
        AND atttypid::regtype::text NOT IN ('sys.rowversion', 'sys."timestamp"')
      UNION SELECT format('the rows of subscription "%s"', subname) FROM pg_subscription_rel JOIN pg_subscription s ON s.oid = srsubid
      WHERE subname <> $3 AND srrelid IN (SELECT $1::regclass UNION SELECT pg_partition_ancestors($1::regclass)))",
                                           {table.name, array_of(known), link_.name});
    if (own.empty()) return;
    fail({.text = "copying " + table.name + " would destroy what only the subscriber has: " + some_of(own),
          .hint = "Leave the table out with --ignore, and call ddlrepl.resync for it on the publisher afterwards."});
  }

  // They are read from the snapshot, because later changes arrive through the subscription.
  void mirror_what_events_carry(Connection& snapshot, const PublicationScope& scope) {
    const bool has_roles = snapshot.holds("bool_or(roles) FROM ddlrepl.publications WHERE publication = ANY ($1)",
                                          {array_of(link_.publications)});
    if (!has_roles || scope.is_translated) return;
    NameMappings mappings;
    mappings.add_stored(subscriber_);
    subscriber_.query("BEGIN");
    subscriber_.run_secretly(mirror_roles(snapshot, subscriber_, mappings).sql);
    subscriber_.query(mirror_database(snapshot, subscriber_, mappings).sql + "; COMMIT");
    note_copied_roles(subscriber_, unmapped_roles(snapshot, mappings));
  }

  // The origin's position may be from before a failover, and would then make the subscription skip changes.
  void resume_with(clone::CloneSlot& slot, const PublicationScope& scope, const std::vector<PublishedTable>& copied) {
    switchover::drop_slot(publisher_, link_.slot);
    slot.make_permanent();
    subscriber_.query("SELECT pg_replication_origin_advance('pg_' || s.oid, '0/0')" + kThisSubscription, {link_.name});
    subscriber_.query("BEGIN");
    subscriber_.query(
        "SELECT ddlrepl.follow_tables($1, ARRAY(SELECT to_regclass(name) FROM unnest($2::text[]) name WHERE "
        "to_regclass(name) IS NOT NULL))",
        {link_.name, array_of(scope.published)});
    if (std::ranges::count(copied, "cron.job", &PublishedTable::name) > 0)
      subscriber_.query("DELETE FROM ddlrepl.suspended WHERE kind = 'job'; SELECT ddlrepl.suspend('{cron.job}')");
    subscriber_.query(alter_ + " ENABLE");
    const CleaningUp uninterrupted;
    subscriber_.query("COMMIT");
    slot.keep();
  }

  const CommandOptions& options_;
  switchover::SwitchoverNodes nodes_;
  Connection& publisher_;
  Connection& subscriber_;
  const std::vector<SubscriptionLink> links_;
  const SubscriptionLink& link_;
  const std::string alter_;
  const diff::IgnorePatterns ignored_;
  const diff::RowComparison comparison_;
  bool has_begun_copying_ = false;
};

}  // namespace

bool run(const CommandOptions& options) {
  const Endpoint publisher("publisher", options.from, !options.no_password);
  const Endpoint subscriber("subscriber", options.to, !options.no_password);
  catch_signals();
  std::string advice = "Nothing has been changed.";
  try {
    Mend(options, publisher, subscriber).run(advice);
    return true;
  } catch (const std::exception& error) {
    print_error(error);
    print_message("hint", advice);
    return false;
  }
}

}  // namespace ddlrepl::cli::mend
