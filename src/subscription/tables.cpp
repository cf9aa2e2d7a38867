#include "subscription/tables.hpp"

#include "catalog/definition.hpp"
#include "catalog/identity.hpp"
#include "catalog/publications.hpp"
#include "core/printed_sql.hpp"
#include "pg/compat_replication.hpp"
#include "pg/relations.hpp"
#include "rows/storage.hpp"
#include "store/extension.hpp"
#include "subscription/commits.hpp"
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

// Whether the table's rows came, or once came, through this subscription.
bool has_my_rows(Oid table) {
  const std::vector<Oid> family = pg::with_descendants_and_ancestors(table);
  return std::any_of(family.begin(), family.end(),
                     [](Oid member) { return following(my_subscription().oid, member).registered(); });
}

bool may_change_identity(Oid table) {
  return PG(pg::compat::can_become(my_subscription().owner, pg::cached<Form_pg_class>(RELOID, table)->relowner));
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
  if (has_my_rows(oid) || !rows::has_rows(oid)) return;
  pg::fail({.sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
            .text = "table " + pg::quoted(pg::name_of(oid).text()) +
                    " is entering the subscription, and already has rows here",
            .hint = table.join == core::Join::copy ? "Truncate it, or keep its rows with ALTER SUBSCRIPTION ... "
                                                     "REFRESH PUBLICATION WITH (copy_data = false)."
                                                   : "Truncate it or drop it."});
}

void Tables::before_statement() {
  computes_values_ = computes_values_itself(context_.tables());
  for (const core::TableChange& table : context_.tables()) {
    const Oid oid = find_before(table);
    if (OidIsValid(oid) && table.identity_released && may_change_identity(oid)) catalog::release_identity_index(oid);
    if (!OidIsValid(oid) || (table.join == core::Join::copy && following(my_subscription().oid, oid).active()))
      continue;
    copies_.interrupt(oid);
    if (is_entering(table)) require_no_strange_rows(table, oid);
    if (gets_rows(table)) before_rows_are_resent(table, oid);
  }
}

// While it was out of scope, the table has missed its DDL.
void Tables::check_definition(const core::TableChange& table, Oid oid) const {
  const core::Strings here = catalog::define_table(oid).table;
  for (const std::string& sql : table.definition)
    if (std::ranges::none_of(here, [&](const std::string& own) { return core::same_sql(sql, own); }))
      pg::fail({.sqlstate = ERRCODE_INVALID_TABLE_DEFINITION,
                .text = "table " + pg::quoted(table.name.text()) +
                        " is entering the subscription, and differs from the publisher's",
                .hint = "Drop it here, and it will be created.  To keep it as it is, skip the event.",
                .detail = "The publisher has: " + sql});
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

void Tables::join(const core::TableChange& table, Oid oid) {
  const Subscription& subscription = my_subscription();
  const Following now = following(subscription.oid, oid);
  if (!concerns_me(table)) {
    if (now.registered()) set_following(subscription.oid, oid, {SUBREL_STATE_READY, kReleased});
    return;
  }
  if (now.active()) return;
  const bool stale = now.released() && !table.resent;
  if (!core::overlap(table.published_by, publications_)) {
    if (now.released()) set_following(subscription.oid, oid, {});
    return;
  }
  // A table that only moved, and that the DBA never had the subscription follow.
  if (table.was && !table.resent && !stale) return;
  check_overlap(table, oid);
  const bool copy = stale || (table.join == core::Join::copy && is_entering(table));
  if (copy) empty_for(subscription, oid);
  // A parallel worker fails on a row for a table that is not ready, and its transaction may bring some.
  if (copy && pg::compat::is_parallel_apply_worker())
    copy_at_commit(oid);
  else
    set_following(subscription.oid, oid, copy ? Following{SUBREL_STATE_INIT} : kReady);
  if (catalog::any_captures(*catalog::publications())) follow_from_peers(oid);
}

void Tables::after_statement(bool check_definitions) {
  for (const core::TableChange& table : context_.tables()) {
    const Oid oid = find_table(table.name);
    if (!OidIsValid(oid)) continue;
    if (check_definitions && is_entering(table) && created_.count(&table) == 0 &&
        !following(my_subscription().oid, oid).active())
      check_definition(table, oid);
    if (table.join != core::Join::unchanged || gets_rows(table)) join(table, oid);
    if (may_change_identity(oid)) catalog::apply_identity(oid, table.identity, table.identity_index);
    if (gets_rows(table)) await_resent_rows(table, oid);
    if (computes_values_ && table.resent && concerns_me(table)) drop_resent_rows(oid);
  }
}

}  // namespace ddlrepl::subscription
