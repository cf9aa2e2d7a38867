#include "subscription/tables.hpp"

#include "catalog/identity.hpp"
#include "catalog/publications.hpp"
#include "core/dropped_tables.hpp"
#include "core/replaced_rows.hpp"
#include "pg/compat_replication.hpp"
#include "pg/relations.hpp"
#include "pg/sql.hpp"
#include "rows/storage.hpp"
#include "store/extension.hpp"
#include "subscription/commits.hpp"
#include "subscription/copied_rows.hpp"
#include "subscription/joined_filters.hpp"
#include "subscription/missed_ddl.hpp"
#include "subscription/own_columns.hpp"
#include "subscription/own_rows.hpp"
#include "subscription/peers.hpp"
#include "subscription/resent.hpp"

namespace ddlrepl::subscription {
namespace {

Oid find_table(const core::QualifiedName& name) {
  const Oid oid = pg::find_relation(name);
  return oid >= FirstNormalObjectId && pg::is_table(oid) && name.schema != store::kSchema ? oid : InvalidOid;
}

// Before the statement has run; or after, if another subscription has run it.
Oid find_before(const core::TableChange& table) {
  const Oid moved = table.was ? find_table(*table.was) : InvalidOid;
  const Oid in_place = find_table(table.name);
  return OidIsValid(in_place) ? in_place : moved;
}

// A parallel worker fails on a row for a table that is not ready, and its transaction may bring some.
void start_copy_of(Oid table) {
  note_start_of_copy(my_subscription().oid, table);
  if (pg::compat::is_parallel_apply_worker())
    copy_at_commit(table);
  else
    set_following(my_subscription().oid, table, {SUBREL_STATE_INIT});
}

bool may_change_identity(Oid table) {
  return PG(pg::compat::can_become(my_subscription().owner, pg::cached<Form_pg_class>(RELOID, table)->relowner));
}

// A field of a null row is a null that no domain objects to.
void clear_columns(Oid table, const core::Strings& columns) {
  const std::string name = pg::qualified(pg::name_of(table));
  core::Strings assignments;
  for (const std::string& column : columns)
    assignments.push_back(pg::identifier(column) + " = (NULL::" + name + ")." + pg::identifier(column));
  if (assignments.empty()) return;
  const pg::Role owner(pg::cached<Form_pg_class>(RELOID, table)->relowner,
                       SECURITY_LOCAL_USERID_CHANGE | SECURITY_RESTRICTED_OPERATION | SECURITY_NOFORCE_RLS);
  const pg::FreshSnapshot snapshot;
  pg::query("UPDATE ONLY " + name + " SET " + core::join(assignments, ", "));
}

// Another of the subscription's publications may bring its rows, also under the name of its root.
bool has_joined_already(const core::TableChange& table, Oid oid) {
  const auto is_followed = [](Oid member) { return following(my_subscription().oid, member).active(); };
  return table.join == core::Join::copy &&
         (is_followed(oid) || (!table.published_by.empty() && std::ranges::any_of(pg::ancestors_of(oid), is_followed)));
}

}  // namespace

Tables::Tables(const core::Context& context, Copies& copies, core::Strings also_delivered_by)
    : context_(context),
      copies_(copies),
      also_delivered_by_(std::move(also_delivered_by)),
      publications_(publications_of(my_subscription())) {}

bool Tables::concerns_me(const core::TableChange& table) const {
  return core::overlap(table.covered_by, publications_);
}

bool Tables::is_entering(const core::TableChange& table) const {
  return concerns_me(table) && std::all_of(publications_.begin(), publications_.end(), [&](const std::string& name) {
           return core::contains(table.entering, name) || !core::contains(table.covered_by, name);
         });
}

bool Tables::gets_rows(const core::TableChange& table) const {
  return table.resent && concerns_me(table) && !computes_values_;
}

bool Tables::moves_absent_table() const {
  return std::ranges::any_of(context_.tables(), [&](const core::TableChange& table) {
    return table.was && is_entering(table) && !OidIsValid(find_before(table));
  });
}

std::vector<core::Command> Tables::definitions() {
  std::vector<core::Command> steps;
  std::vector<core::Command> ties;
  for (const core::TableChange& table : context_.tables()) {
    if (!is_entering(table) || OidIsValid(find_before(table))) continue;
    created_.insert(&table);
    for (const std::string& sql : table.definition) steps.push_back({sql, core::Language::qualified});
    for (const std::string& sql : table.ties) ties.push_back({sql, core::Language::qualified});
  }
  steps.insert(steps.end(), ties.begin(), ties.end());
  return steps;
}

void Tables::require_no_strange_rows(const core::TableChange& table, Oid oid) const {
  const auto has_own_rows = [](Oid member) { return whose_rows(member) == Rows::own && rows::has_rows(member); };
  if (std::ranges::none_of(publishers_part(oid), has_own_rows)) return;
  pg::fail({.sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
            .text = "table " + pg::quoted(pg::name_of(oid).text()) +
                    " is entering the subscription, and already has rows here",
            .hint = table.join == core::Join::copy ? "Truncate it, or keep its rows with ALTER SUBSCRIPTION ... "
                                                     "REFRESH PUBLICATION WITH (copy_data = false)."
                                                   : "Truncate it or drop it."});
}

// IF NOT EXISTS has found a table here, such as one whose DROP was skipped, and the publisher's is new and empty.
void Tables::require_no_old_rows(const core::TableChange& table, Oid oid) const {
  const auto is_this_one = [&](const core::Object& object) {
    return object.action == core::Action::created && object.type == "table" &&
           core::QualifiedName{object.schema, object.table} == table.name;
  };
  if (approved_ || !before_.contains(&table) || !concerns_me(table) || context_.as<core::SchemaChange>() == nullptr ||
      std::ranges::none_of(context_.objects(), is_this_one))
    return;
  const auto has_old_rows = [](Oid member) {
    const auto is_shared = [](Oid one) { return !other_followers(my_subscription().oid, one).empty(); };
    return std::ranges::none_of(pg::with_ancestors(member), is_shared) && rows::has_rows(member);
  };
  if (std::ranges::any_of(rows::storing_tables(oid), has_old_rows))
    pg::fail({.sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
              .text = "table " + pg::quoted(table.name.text()) + " is new on the publisher, and already has rows here",
              .hint = "Rename, truncate or drop it here, or keep its rows with ddlrepl.approve."});
}

// The rows of a partition that come under its root's name can replace the old ones only in a partition of its name.
void Tables::require_resent_tables() const {
  const auto is_named_by_rows = [&](const core::TableChange& table) {
    return table.resent && core::overlap(table.published_by, publications_);
  };
  if (std::ranges::any_of(context_.tables(), is_named_by_rows)) return;
  for (const core::TableChange& table : context_.tables())
    if (gets_rows(table) && !OidIsValid(find_table(table.name)))
      pg::fail({.sqlstate = ERRCODE_UNDEFINED_TABLE,
                .text = "cannot replace the rows of partition " + pg::quoted(table.name.text()) +
                        ", which does not exist on this subscriber",
                .hint = "Delete the rows that belong to its bounds yourself, and then skip the event."});
}

Rows Tables::whose(Oid table) const {
  const Rows rows = whose_rows(table);
  const auto starts_again = [&](Oid member) { return copies_.starts_again(member); };
  return rows == Rows::publishers && std::ranges::any_of(pg::with_ancestors(table), starts_again) ? Rows::uncopied
                                                                                                  : rows;
}

Rows Tables::whose_before(const core::TableChange& table) const {
  const auto found = before_.find(&table);
  return found == before_.end() ? Rows::own : found->second;
}

// The table, with those of its partitions that may hold the publisher's rows. An event that lists any partitions lists
// all that the publisher has, so the others are this node's own, unless the table is partitioned in another way here.
std::vector<Oid> Tables::publishers_part(Oid table) const {
  const auto is_listed = [&](Oid member) { return listed_.contains(member); };
  std::vector<Oid> family = rows::with_partitions(table);
  // A partition that has become unlogged is not listed, and its stale rows stay.
  std::erase_if(family, [&](Oid member) {
    return member != table && !is_listed(member) && following(my_subscription().oid, member).released();
  });
  const auto is_whole = [&](Oid member) {
    const std::vector<Oid> below = rows::with_partitions(member);
    return std::none_of(below.begin() + 1, below.end(), is_listed);
  };
  if (lacks_listed_ || is_whole(table)) return family;
  std::set<Oid> part;
  for (Oid member : family)
    if (is_listed(member))
      for (Oid one : is_whole(member) ? rows::with_partitions(member) : std::vector{member}) part.insert(one);
  return {part.begin(), part.end()};
}

// For a table that is about to be emptied, and whose rows will come back by a copy.
void Tables::require_no_more_rows(const core::TableChange& table, Oid oid) const {
  if (!approved_ && rows::count_rows(oid) > table.rows_left.value_or(0))
    refuse_loss_of_rows(oid, "The table is to be copied again, and not all its rows are known to be the publisher's.");
}

// Empties a table whose rows are sent again.
void Tables::make_room(const core::TableChange& table, Oid oid, std::set<Oid>& emptied) const {
  const bool after_script = context_.as<core::ScriptEnd>() != nullptr;
  const Rows whose_now = whose_before(table);
  if (table.columns.empty() && table.rows_left) {  // A node before this one copies the table again.
    if (whose_now == Rows::uncopied) {             // What is left of an interrupted copy is this node's own.
      for (Oid member : rows::storing_tables(oid)) emptied.insert(member);
      return;
    }
    if (whose_now == Rows::publishers) require_no_more_rows(table, oid);
  }
  const auto may_replace = [&](Oid member) {
    // The end of a script that has just filled a new table is there to replace rows too.
    // A partition that the publisher does not have may be this node's own, though.
    if ((member == oid && core::replaces_rows_unasked(context_, table, [&] { return rows::count_rows(oid); })) ||
        table.columns.empty() || (after_script && whose_now == Rows::own))
      return true;
    return whose_now == Rows::stale ? !may_have_own_rows(member) : is_entering(table);
  };
  // A script or a translation does not say which values it has changed.
  const bool only_counts = after_script || context_.translation;
  for (Oid member : publishers_part(oid)) {
    if ((member != oid && listed_.contains(member)) || !emptied.insert(member).second) continue;
    keep_own_columns(table, member);
    if (!may_replace(member)) expect_rows_back(member, only_counts ? core::Strings() : lasting_key(table, member));
    empty_only(my_subscription(), member);
  }
}

void Tables::before_statement(bool approved) {
  approved_ = approved;
  computes_values_ = computes_values_itself(context_.tables());
  std::vector<std::pair<const core::TableChange*, Oid>> present;
  for (const core::TableChange& table : context_.tables()) {
    const Oid oid = find_before(table);
    if (concerns_me(table) && (table.resent || table.join != core::Join::unchanged)) {
      listed_.insert(oid);
      lacks_listed_ |= !OidIsValid(oid) && !is_entering(table);
    }
    if (!OidIsValid(oid)) continue;
    if (table.identity_released && may_change_identity(oid)) catalog::release_identity_index(oid);
    if (!approved && !table.resent && following(my_subscription().oid, oid).active()) require_same_share(table);
    if (!has_joined_already(table, oid)) {
      copies_.interrupt(oid);
      present.emplace_back(&table, oid);
    }
    before_[&table] = whose(oid);
  }
  std::set<Oid> emptied;
  for (const auto& [table, oid] : present) {
    if (is_entering(*table)) require_no_strange_rows(*table, oid);
    // Rows that follow the event can be compared with the old ones, but those of a copy cannot.
    if (!approved && listed_.contains(oid) && whose_before(*table) == Rows::stale && table->columns.empty())
      for (Oid member : publishers_part(oid))
        if (may_have_own_rows(member))
          refuse_loss_of_rows(member,
                              "The table is to be copied again, and not all its rows are known to be the publisher's.");
    if (gets_rows(*table)) make_room(*table, oid, emptied);
  }
  for (const auto& [table, oid] : present)
    if (gets_rows(*table))
      for (Oid member : rows::storing_tables(oid))
        if (emptied.insert(member).second && rows::has_rows(member)) refuse_resent_rows(member);
}

void Tables::check_overlap(const core::TableChange& table, Oid oid) const {
  if (also_delivered_by_.empty()) return;
  for (Oid other : other_followers(my_subscription().oid, oid))
    if (core::contains(also_delivered_by_, subscription_name(other)))
      pg::fail(
          {.sqlstate = ERRCODE_DUPLICATE_OBJECT,
           .text = "subscription " + pg::quoted(subscription_name(other)) + " already brings table " +
                   pg::quoted(table.name.text()) + " from the same publisher",
           .hint = "Use one subscription for both publications.",
           .detail =
               "Two subscriptions are not in order with each other, so rows could arrive twice or before their DDL."});
}

void Tables::leave(const core::TableChange& table, Oid oid) const {
  if (whose_before(table) == Rows::own || following(my_subscription().oid, oid).released()) return;
  mark_stale(my_subscription().oid, oid, !table.rows_left || rows::count_rows(oid) > *table.rows_left);
}

// The table's rows come under another name from now on. A copy of its root brings all of them, and no other copy can.
void Tables::join_through_root(const core::TableChange& table, Oid oid) {
  const Subscription& subscription = my_subscription();
  if (following(subscription.oid, oid).released() || copies_.starts_again(oid))
    set_following(subscription.oid, oid, {});
  Oid root = InvalidOid;
  for (Oid ancestor : pg::ancestors_of(oid))
    if (following(subscription.oid, ancestor).active()) root = ancestor;
  if (!OidIsValid(root)) return;
  if (whose(root) == Rows::uncopied) {
    if (whose_before(table) == Rows::publishers && rows::has_rows(oid)) require_no_more_rows(table, oid);
    if (whose_before(table) == Rows::publishers || whose_before(table) == Rows::stale)
      for (Oid member : publishers_part(oid)) copies_.empty(member);
  } else if (whose_before(table) == Rows::uncopied && !table.resent) {
    if (!approved_ && rows::stores_rows(root))
      pg::fail({.sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                .text = "table " + pg::quoted(pg::name_of(root).text()) + " has to be emptied and copied again",
                .hint = "Save any rows in it that only this subscriber has, and then call ddlrepl.approve.",
                .detail = "The rows of " + pg::quoted(table.name.text()) +
                          " come under its name from now on, and have not been copied yet."});
    for (Oid member : rows::with_partitions(root)) copies_.empty(member);
    start_copy_of(root);
  }
}

void Tables::join(const core::TableChange& table, Oid oid) {
  if (!concerns_me(table)) return leave(table, oid);
  if (!core::overlap(table.published_by, publications_)) return join_through_root(table, oid);
  if (has_joined_already(table, oid)) return;
  const Subscription& subscription = my_subscription();
  const Following now = following(subscription.oid, oid);
  // It has left a partitioned table whose copy was to bring its rows.
  const bool missed_copy = whose_before(table) == Rows::uncopied && !table.resent && !now.awaits_copy() &&
                           !copies_.starts_again(oid) && table.join == core::Join::follow && !table.was;
  if (now.active() && !missed_copy) return;
  const bool stale = now.released() && !table.resent;
  // A table that only moved, and that the DBA never had the subscription follow.
  if (table.was && !table.resent && !stale) return;
  check_overlap(table, oid);
  const bool replaces = stale || (table.join == core::Join::copy && is_entering(table));
  if (replaces)
    for (Oid member : publishers_part(oid)) empty_only(subscription, member);
  if (replaces || missed_copy)
    start_copy_of(oid);
  else
    set_following(subscription.oid, oid, kReady);
  if (catalog::any_captures(*catalog::publications())) follow_from_peers(oid);
}

// A table that has outlasted the publisher's DROP is this node's own from now on.
void Tables::let_go_of_kept_tables() {
  for (const core::QualifiedName& name : core::dropped_tables(context_)) {
    const Oid kept = find_table(name);
    if (!OidIsValid(kept)) continue;
    copies_.interrupt(kept);
    for (Oid member : rows::with_partitions(kept))
      if (following(my_subscription().oid, member).registered()) set_following(my_subscription().oid, member, {});
  }
}

void Tables::after_statement(bool check_definitions) {
  let_go_of_kept_tables();
  if (check_definitions) require_resent_tables();
  for (const core::TableChange& table : context_.tables()) {
    const Oid oid = find_table(table.name);
    if (!OidIsValid(oid)) continue;
    if (check_definitions && is_entering(table) && created_.count(&table) == 0 &&
        !following(my_subscription().oid, oid).active())
      require_publishers_definition(table, oid, whose_before(table) == Rows::stale);
    if (check_definitions) require_no_old_rows(table, oid);
    if (table.join != core::Join::unchanged || gets_rows(table)) join(table, oid);
    if (may_change_identity(oid)) catalog::apply_identity(oid, table.identity, table.identity_index);
    if (concerns_me(table)) clear_columns(oid, table.cleared_columns);
    if (gets_rows(table)) await_resent_rows(oid);
    if (computes_values_ && table.resent && concerns_me(table)) drop_resent_rows(oid);
  }
  // Only now is it known which foreign keys lead out of the subscription.
  for (const auto& [table, whose_then] : before_) {
    const Oid oid = table->definition.empty() ? InvalidOid : find_table(table->name);
    if (!OidIsValid(oid)) continue;
    if (whose_then == Rows::stale && is_entering(*table))
      require_no_lost_parts(*table, oid, approved_ || !check_definitions);
    else if (whose_then != Rows::own && !concerns_me(*table) && core::overlap(table->leaving, publications_))
      note_own_parts(*table, oid);
  }
}

}  // namespace ddlrepl::subscription
