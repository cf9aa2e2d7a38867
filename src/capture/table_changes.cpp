#include "capture/table_changes.hpp"

#include "catalog/identity.hpp"
#include "pg/nodes.hpp"
#include "rows/new_values.hpp"
#include "subscription/peers.hpp"

extern "C" {
#include "catalog/pg_constraint.h"
}

namespace ddlrepl::capture {
namespace {

bool is_new_table(const catalog::Subject& subject) {
  return !subject.local && pg::is_relation(subject.address) && pg::is_table(subject.address.objectId);
}

}  // namespace

core::TableChange& TableChanges::entry(Oid table) {
  auto found = entries_.find(table);
  if (found != entries_.end()) return found->second;
  order_.push_back(table);
  return entries_[table] = catalog::table_entry(table, publications_);
}

void TableChanges::add_new(Oid table, bool known_to_have_key) {
  for (const catalog::Publication& publication : publications_) publication.adopt(table);
  if (!entry(table).covered_by.empty()) entry(table).join = core::Join::follow;
  if (!known_to_have_key) reconcile_identity(table);
}

void TableChanges::reconcile_identity(Oid table) {
  const core::Identity change = catalog::reconcile_identity(table, publications_);
  if (change != core::Identity::unchanged) entry(table).identity = change;
}

void TableChanges::resend(Oid table, const std::string& reason) {
  if (!rows::may_resend(table, entry(table), publications_)) return;
  entry(table).resent = true;
  resent_.emplace(table, reason);
}

std::vector<core::TableChange> TableChanges::take() {
  std::vector<core::TableChange> changes;
  for (Oid table : order_) {
    core::TableChange& entry = entries_[table];
    if (entry.join == core::Join::follow && !entry.published_by.empty()) subscription::follow_from_peers(table);
    if (entry.join != core::Join::unchanged || entry.resent || entry.identity != core::Identity::unchanged)
      changes.push_back(std::move(entry));
  }
  return changes;
}

void TableChanges::send_rows(const core::Event& announcement) const {
  rows::resend(resent_, announcement, publications_);
}

void TableChanges::add_affected(Node* tree, const std::vector<catalog::Subject>& named,
                                const std::vector<catalog::Subject>& created, const catalog::Effects& effects) {
  std::set<Oid> changed = effects.trimmed;
  std::set<Oid> keyed;
  for (const catalog::Subject& subject : created) {
    if (subject.address.classId != ConstraintRelationId) continue;
    changed.insert(subject.place.table);
    const auto* constraint = pg::cached<Form_pg_constraint>(CONSTROID, subject.address.objectId);
    if (constraint->contype == CONSTRAINT_PRIMARY && !constraint->condeferrable) keyed.insert(subject.place.table);
  }
  for (const catalog::Subject& subject : created) {
    if (!is_new_table(subject) || subject.audience.empty()) continue;
    add_new(subject.address.objectId, keyed.count(subject.address.objectId) > 0);
    changed.erase(subject.address.objectId);
  }
  changed.insert(effects.widened.begin(), effects.widened.end());
  for (const ObjectAddress& object : effects.altered)
    if (object.classId == RelationRelationId && object.objectSubId != 0 && IsA(tree, AlterTableStmt))
      changed.insert(object.objectId);
  if (pg::has_subcommand(tree, {AT_ReplicaIdentity}) && pg::is_table(named.front().address.objectId)) {
    catalog::apply_identity(named.front().address.objectId, core::Identity::chosen);
    entry(named.front().address.objectId).identity = core::Identity::chosen;
  }
  for (Oid table : changed)
    if (pg::is_table(table)) reconcile_identity(table);
}

}  // namespace ddlrepl::capture
