// CREATE and ALTER SUBSCRIPTION work from the publisher's tables as they are now, which is not where the stream is.
// These event triggers put right what that gets wrong.

#include "catalog/identity.hpp"
#include "pg/nodes.hpp"
#include "pg/relations.hpp"
#include "pg/sql.hpp"
#include "store/extension.hpp"
#include "subscription/addressing.hpp"
#include "subscription/copied_rows.hpp"
#include "subscription/copies.hpp"
#include "subscription/gaps.hpp"
#include "subscription/generated_columns.hpp"
#include "subscription/joined_filters.hpp"
#include "subscription/loaders.hpp"
#include "subscription/locales.hpp"
#include "subscription/money.hpp"
#include "subscription/rare_columns.hpp"
#include "subscription/notes.hpp"
#include "subscription/old_senders.hpp"
#include "subscription/peers.hpp"
#include "subscription/publisher.hpp"
#include "subscription/records.hpp"
#include "subscription/streaming.hpp"
#include "subscription/suspension.hpp"
#include "subscription/unfindable_rows.hpp"
#include "subscription/unreliable_columns.hpp"
#include "subscription/value_styles.hpp"
#include "subscription/whose_rows.hpp"

extern "C" {
#include "commands/event_trigger.h"
}

namespace ddlrepl::subscription {
namespace {

using Followed = std::map<Oid, Following>;

Followed before_refresh;
core::Strings publications_before_refresh;

struct RemoteTable {
  bool full_identity;
  std::string identity_index;
  core::QualifiedName root;  // of its partition tree, if it is a partition
};
using RemoteTables = std::map<std::pair<std::string, std::string>, RemoteTable>;

RemoteTables remote_tables(const Publisher& publisher) {
  RemoteTables tables;
  for (const core::Strings& row : publisher.query(
           "SELECT n.nspname::text, c.relname::text, c.relreplident::text, rn.nspname::text, r.relname::text, "
           "(SELECT x.relname::text FROM pg_catalog.pg_index i JOIN pg_catalog.pg_class x ON x.oid = i.indexrelid "
           "WHERE i.indrelid = c.oid AND i.indisreplident) "
           "FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace "
           "LEFT JOIN pg_catalog.pg_class r ON c.relispartition AND r.oid = pg_catalog.pg_partition_root(c.oid) "
           "LEFT JOIN pg_catalog.pg_namespace rn ON rn.oid = r.relnamespace "
           "WHERE c.relkind IN ('r', 'p') AND c.relpersistence = 'p' AND c.oid >= 16384",
           6))
    tables[{row[0], row[1]}] = {row[2] == "f", row[5], {row[3], row[4]}};
  return tables;
}

const RemoteTable* find(const RemoteTables& tables, Oid table) {
  const core::QualifiedName name = pg::name_of(table);
  const auto found = tables.find({name.schema, name.name});
  return found == tables.end() ? nullptr : &found->second;
}

bool is_own(Oid table) { return store::is_own_schema(PG(get_rel_namespace(table))); }

// The bridge is ready at once, because its copy would replay history. The other tables are this node's alone.
void settle_own_tables(Oid subscription, const Followed& followed) {
  for (const auto& [table, state] : followed)
    if (is_own(table)) set_following(subscription, table, table == store::bridge_table() ? kReady : Following());
}

// Events must not be dropped between a later ddlrepl.publish and the next refresh.
void await_events(Oid subscription) {
  if (!following(subscription, store::bridge_table()).registered())
    set_following(subscription, store::bridge_table(), {SUBREL_STATE_READY, kAwaited});
}

// The stream may still hold rows for a table that the publisher has since renamed, dropped or attached.
void keep_tables_in_flight(const Subscription& subscription, const Followed& now, const RemoteTables& remote) {
  for (const auto& [table, state] : before_refresh) {
    if (now.count(table) > 0 || !pg::is_table(table) || is_own(table)) continue;
    // No publication lists an unlogged table, and its rows are still stale.
    const RemoteTable* there = find(remote, table);
    const Oid oid = table;  // clang 14 cannot capture a structured binding.
    if (state.released() && PG(get_rel_persistence(oid)) == RELPERSISTENCE_UNLOGGED)
      set_following(subscription.oid, table, state);
    if (state.released()) continue;
    if (there != nullptr && now.count(pg::find_relation(there->root)) == 0) continue;
    set_following(subscription.oid, table,
                  state.state == SUBREL_STATE_READY || state.state == SUBREL_STATE_SYNCDONE
                      ? state
                      : abandon_copy(subscription, table, state));
  }
}

// Before PostgreSQL 16, two publications can name both a partition and its root, and each would be copied.
void leave_partitions_to_their_roots(Oid subscription, Followed& now) {
  for (const auto& [table, state] : Followed(now))
    if (!before_refresh.contains(table) &&
        std::ranges::any_of(pg::ancestors_of(table), [&](Oid ancestor) { return now.contains(ancestor); })) {
      set_following(subscription, table, {});
      now.erase(table);
    }
}

bool was_followed_through_parent(Oid table) {
  const auto ancestors = pg::ancestors_of(table);
  return std::any_of(ancestors.begin(), ancestors.end(), [](Oid ancestor) {
    const auto found = before_refresh.find(ancestor);
    return found != before_refresh.end() && found->second.state == SUBREL_STATE_READY && found->second.active();
  });
}

void take_over(Oid subscription, Oid table, const RemoteTables& remote) {
  if (was_followed_through_parent(table)) set_following(subscription, table, kReady);  // it has its rows
  const bool partitioned = PG(get_rel_relkind(table)) == RELKIND_PARTITIONED_TABLE;
  for (Oid member : partitioned ? pg::with_descendants(table) : std::vector<Oid>{table}) {
    const RemoteTable* there = find(remote, member);
    if (there != nullptr && (there->full_identity || !there->identity_index.empty()) &&
        (member == table ? catalog::lacks_identity(member) : catalog::has_default_identity(member)) &&
        PG(has_privs_of_role(GetUserId(), pg::cached<Form_pg_class>(RELOID, member)->relowner)))
      catalog::apply_identity(member, there->full_identity ? core::Identity::full : core::Identity::index,
                              there->identity_index);
  }
}

// Another subscription that takes one of these tables, and events, from the same publisher.
std::optional<pg::Message> find_overlap(Oid subscription, const std::vector<Oid>& tables, const Publisher& publisher) {
  std::set<Oid> asked;
  for (Oid table : tables) {
    for (Oid other : other_followers(subscription, table)) {
      if (!asked.insert(other).second) continue;
      const Publisher theirs(*PG(GetSubscription(other, false)));
      if (theirs.connected() && theirs.fingerprint() == publisher.fingerprint())
        return pg::Message{
            .sqlstate = ERRCODE_DUPLICATE_OBJECT,
            .text = "subscription " + pg::quoted(subscription_name(other)) + " already brings table " +
                    pg::quoted(pg::name_of(table).text()) + " from the same publisher",
            .hint = "Use one subscription for both publications.",
            .detail =
                "Two subscriptions are not in order with each other, so rows could arrive twice or before "
                "their DDL."};
    }
  }
  return std::nullopt;
}

// A root that comes with a new publication is copied whole.
std::optional<pg::Message> find_partition_copied_twice(const std::vector<Oid>& copied) {
  for (Oid root : copied)
    for (Oid member :
         PG(get_rel_relkind(root)) == RELKIND_PARTITIONED_TABLE ? pg::with_descendants(root) : std::vector<Oid>())
      if (before_refresh.contains(member) && before_refresh.at(member).active())
        return pg::Message{
            .sqlstate = ERRCODE_DUPLICATE_OBJECT,
            .text = "the copy of table " + pg::quoted(pg::name_of(root).text()) +
                    " would bring the rows of partition " + pg::quoted(pg::name_of(member).text()) + " a second time",
            .hint = "Give the option copy_data = false, and then call ddlrepl.resync for the table on the publisher."};
  return std::nullopt;
}

bool option(const List* options, const char* name) {
  DefElem* given = pg::option_named(options, name);
  return given == nullptr || PG(defGetBoolean(given));
}

std::vector<Oid> awaiting_copy(Oid subscription, std::vector<Oid> tables) {
  std::erase_if(tables, [&](Oid table) { return !following(subscription, table).awaits_copy(); });
  return tables;
}

void after_refresh(const char* name, bool made_slot, bool copies_data) {
  const Subscription& subscription = *PG(GetSubscription(get_subscription_oid(name, false), false));
  Followed now = followed_tables(subscription.oid);
  settle_own_tables(subscription.oid, now);
  const auto bridge_before = before_refresh.find(store::bridge_table());
  if (before_refresh.empty() || (bridge_before != before_refresh.end() && bridge_before->second.position == kAwaited))
    await_events(subscription.oid);
  if (now.count(store::bridge_table()) == 0 && bridge_before == before_refresh.end()) return;  // no DDL comes this way

  const Publisher publisher(subscription);
  auto fault = find_lossy_sender(subscription, publisher);
  if (before_refresh.empty()) look_at_slot(subscription, publisher);
  const RemoteTables remote = remote_tables(publisher);
  keep_tables_in_flight(subscription, now, remote);
  if (now.count(store::bridge_table()) == 0) return;
  leave_partitions_to_their_roots(subscription.oid, now);
  check_addressing(subscription, publisher);
  suspend_arriving_jobs(subscription.oid);
  std::vector<Oid> added;
  std::vector<Oid> kept;
  for (const auto& [table, state] : now)
    if (!is_own(table)) (before_refresh.contains(table) ? kept : added).push_back(table);
  if (!fault && copies_data) fault = find_other_share(subscription, publications_before_refresh, kept, publisher);
  if (!fault) fault = find_misleading_setting();
  if (!fault) fault = find_oids_sent_in_binary(subscription.oid);
  if (!fault) fault = find_unfindable_rows(added);
  if (!fault && publications_before_refresh != publications_of(subscription))
    fault = find_partition_copied_twice(awaiting_copy(subscription.oid, added));
  if (!fault) fault = find_overlap(subscription.oid, added, publisher);
  const auto ask = [&]() -> const Publisher& { return publisher; };
  if (!fault) fault = find_misread_money(subscription, ask);
  if (!fault) fault = find_other_locale(subscription.oid, added, ask);
  if (!fault) fault = find_outdated_value_on(ask, awaiting_copy(subscription.oid, added));
  if (!fault && (fault = find_unreliable_column(added, ask)))
    fault->hint += "  To accept this subscriber's values, turn ddlrepl.trust_generated_columns on.";
  if (fault) {
    if (made_slot) publisher.drop_slot(subscription.slotname);  // the rollback would not
    pg::fail(*fault);
  }
  for (Oid table : added) take_over(subscription.oid, table, remote);
  for (Oid table : awaiting_copy(subscription.oid, added)) note_start_of_copy(subscription.oid, table);
}

// Gives a subscription what its workers need in order to store rows faithfully.
void equip(Oid subscription) {
  ask_for_exact_values(subscription);
  add_loaders(subscription);
}

void unequip(Oid subscription) {
  if (!OidIsValid(subscription)) return;
  remove_loaders(subscription);
  end_notes_of_copies(subscription);
  remove_notes(subscription);
}

// Takes the statement's own lock early, so that no event is replayed between this look and the statement.
void before_alter(const AlterSubscriptionStmt* statement) {
  before_refresh.clear();
  const Oid subscription = PG(get_subscription_oid(statement->subname, true));
  if (!OidIsValid(subscription) ||
      !PG(has_privs_of_role(GetUserId(), pg::cached<Form_pg_subscription>(SUBSCRIPTIONOID, subscription)->subowner)))
    return;
  PG(LockSharedObject(SubscriptionRelationId, subscription, 0, AccessExclusiveLock));
  before_refresh = followed_tables(subscription);
  publications_before_refresh = publications_of(*PG(GetSubscription(subscription, false)));
}

}  // namespace

SQL_FUNCTION(ddlrepl_on_subscription) {
  if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
    pg::fail({.sqlstate = ERRCODE_E_R_I_E_EVENT_TRIGGER_PROTOCOL_VIOLATED,
              .text = "ddlrepl.on_subscription is an event trigger function"});
  if (!store::installed()) PG_RETURN_VOID();
  const auto* trigger = reinterpret_cast<EventTriggerData*>(fcinfo->context);
  const bool start = strcmp(trigger->event, "ddl_command_start") == 0;
  if (const auto* alter = AS(AlterSubscriptionStmt, trigger->parsetree)) {
    if (PG(pg::compat::refreshes(alter)))
      start ? before_alter(alter) : after_refresh(alter->subname, false, option(alter->options, "copy_data"));
    if (!start) end_unsafe_streaming(alter);
    if (!start && pg::has_option(alter->options, "binary"))
      if (const auto fault = find_oids_sent_in_binary(PG(get_subscription_oid(alter->subname, false))))
        pg::fail(*fault);
    if (!start && alter->kind != ALTER_SUBSCRIPTION_ENABLED) equip(PG(get_subscription_oid(alter->subname, false)));
  }
  if (const auto* create = AS(CreateSubscriptionStmt, trigger->parsetree)) {
    before_refresh.clear();
    forget_slot(create->subname);
    after_refresh(create->subname, option(create->options, "connect") && option(create->options, "create_slot"), true);
    stream_only_on_request(create);
    equip(PG(get_subscription_oid(create->subname, false)));
  }
  if (const auto* alter = AS(AlterOwnerStmt, trigger->parsetree); alter != nullptr && !start)
    equip(PG(get_subscription_oid(strVal(alter->object), false)));
  if (const auto* rename = AS(RenameStmt, trigger->parsetree); rename != nullptr && !start) {
    store::require_current();
    const store::OwnTablesAccess access;
    pg::query("UPDATE ddlrepl.rules SET subscription = $2 WHERE subscription = $1",
              {strVal(rename->object), rename->newname});
    follow_rename_with_slot(strVal(rename->object), rename->newname);
  }
  if (const auto* drop = AS(DropSubscriptionStmt, trigger->parsetree))
    unequip(PG(get_subscription_oid(drop->subname, true)));
  if (const auto* drop = AS(DropSubscriptionStmt, trigger->parsetree); drop != nullptr && PG(superuser())) {
    const Oid subscription = PG(get_subscription_oid(drop->subname, true));
    remove_records(subscription);
    if (OidIsValid(subscription)) forget_slot(drop->subname);
  }
  PG_RETURN_VOID();
}

SQL_FUNCTION(ddlrepl_await_events) {
  if (!IsBinaryUpgrade)
    for (Oid subscription : subscriptions_here()) await_events(subscription);
  PG_RETURN_VOID();
}

SQL_FUNCTION(ddlrepl_equip_subscriptions) {
  if (!IsBinaryUpgrade)
    for (Oid subscription : subscriptions_here()) equip(subscription);
  PG_RETURN_VOID();
}

SQL_FUNCTION(ddlrepl_follow_tables) {
  store::require_superuser("follow_tables");
  if (PG_ARGISNULL(0) || PG_ARGISNULL(1))
    pg::fail({.sqlstate = ERRCODE_NULL_VALUE_NOT_ALLOWED,
              .text = "an argument is null",
              .hint = "Name a subscription and its tables."});
  const Oid subscription = PG(get_subscription_oid(NameStr(*PG_GETARG_NAME(0)), false));
  set_following(subscription, store::bridge_table(), kReady);
  std::vector<Oid> tables;
  for (const pg::Field& item : pg::read_array(PG_GETARG_DATUM(1)).elements) {
    const Oid table = DatumGetObjectId(item.value_or(InvalidOid));
    if (!pg::is_table(table))
      pg::fail({.sqlstate = ERRCODE_WRONG_OBJECT_TYPE,
                .text = "relation " + std::to_string(table) + " is not a table",
                .hint = "List tables only."});
    if (is_own(table)) continue;
    if (PG(get_rel_persistence(table)) == RELPERSISTENCE_UNLOGGED && PG(get_rel_relkind(table)) == RELKIND_RELATION) {
      mark_stale(subscription, table, false);
      continue;
    }
    set_following(subscription, table, kReady);
    for (Oid member : pg::with_descendants(table)) catalog::assume_identity_managed(member);
    tables.push_back(table);
  }
  const LazyPublisher publisher = connect_when_asked(subscription);
  if (const auto fault = find_misread_money(*PG(GetSubscription(subscription, false)), publisher)) pg::fail(*fault);
  if (const auto fault = find_other_locale(subscription, tables, publisher)) pg::fail(*fault);
  if (const auto fault = find_outdated_value_on(publisher, tables)) pg::fail(*fault);
  if (const auto fault = find_unfindable_rows(tables)) pg::fail(*fault);
  add_loaders(subscription);
  PG_RETURN_VOID();
}

}  // namespace ddlrepl::subscription
