#include "capture/table_changes.hpp"

#include "catalog/identity.hpp"
#include "catalog/keys.hpp"
#include "catalog/listings.hpp"
#include "dialect/dialect.hpp"
#include "pg/nodes.hpp"
#include "rows/checksum.hpp"
#include "rows/new_values.hpp"
#include "rows/refusals.hpp"
#include "rows/settings.hpp"
#include "rows/storage.hpp"
#include "subscription/peers.hpp"

extern "C" {
#include "catalog/partition.h"
}

namespace ddlrepl::capture {
namespace {

bool is_new_table(const catalog::Subject& subject) {
  return !subject.local && pg::is_relation(subject.address) && pg::is_table(subject.address.objectId);
}

bool is_unique_index(const ObjectAddress& object) {
  const auto* index = pg::is_relation(object) ? pg::cached<Form_pg_index>(INDEXRELID, object.objectId) : nullptr;
  return index != nullptr && index->indisunique;
}

}  // namespace

core::TableChange& TableChanges::entry(Oid table) {
  auto found = entries_.find(table);
  if (found != entries_.end()) return found->second;
  order_.push_back(table);
  return entries_[table] = catalog::table_entry(table, publications_);
}

void TableChanges::add_new(Oid table, bool known_to_have_key) {
  for (const catalog::Publication& publication : publications_) catalog::adopt_among_relatives(publication, table);
  if (!entry(table).covered_by.empty()) {
    rows::refuse_hashed_oids(table);
    entry(table).join = core::Join::follow;
  }
  if (!known_to_have_key || PG(get_rel_relispartition(table))) reconcile_identity(table);
}

void TableChanges::reconcile_identity(Oid table, bool was_published) {
  catalog::reconcile_identity(table, publications_, was_published, entry(table));
}

void TableChanges::resend(Oid table, const std::string& reason) {
  if (!rows::may_resend(table, entry(table), publications_)) return;
  rows::announce_rows(table, entry(table), publications_);
  shipment_.tables.emplace(table, reason);
}

void TableChanges::send_view(const std::vector<catalog::Subject>& subjects, const rows::Reads& reads,
                             core::SchemaChange& change) {
  const auto view = std::ranges::find_if(subjects, [](const catalog::Subject& subject) {
    return pg::is_relation(subject.address) && PG(get_rel_relkind(subject.address.objectId)) == RELKIND_MATVIEW;
  });
  if (view == subjects.end() || !pg::cached<Form_pg_class>(RELOID, view->address.objectId)->relispopulated) return;
  const Oid oid = view->address.objectId;
  if (rows::may_send_view_rows(oid, publications_, &reads)) {
    shipment_.view = oid;
    change.filled_view = pg::name_of(oid);
  }
  change.view_digest = rows::digest_of_view(oid);  // A node in a cascade may keep the rows from the next one.
}

// The tables go together or not at all, since foreign keys and partitions tie them to each other.
bool TableChanges::can_offer_rows() const {
  int64 bytes = 0;
  for (const auto& [table, need] : needs_) {
    if (need.sameness == rows::Sameness::same) continue;
    if (!rows::is_safe_to_resend(table, publications_)) return false;
    bytes += rows::stored_bytes(table);
  }
  return !rows::exceeds_resend_limit(bytes);
}

bool TableChanges::is_summed_with_parent(Oid table) {
  if (!PG(get_rel_relispartition(table))) return false;
  const auto parent = needs_.find(PG(get_partition_parent(table, true)));
  return parent != needs_.end() && parent->second.doubted == needs_.at(table).doubted &&
         parent->second.generated == needs_.at(table).generated &&
         entry(parent->first).covered_by == entry(table).covered_by;
}

void TableChanges::add_checksum(Oid table, const rows::Need& need, bool is_resent_for_certain) {
  core::Strings computed = is_resent_for_certain ? core::Strings() : need.doubted;
  core::add_all(computed, need.generated);
  if (computed.empty() || entry(table).covered_by.empty() || is_summed_with_parent(table)) return;
  std::vector<const catalog::Publication*> capturing;
  for (const catalog::Publication& publication : publications_)
    if (publication.captures) capturing.push_back(&publication);
  std::ranges::move(rows::checksums_of(table, computed, need.changed, capturing),
                    std::back_inserter(shipment_.checksums));
}

void TableChanges::meet_needs() {
  const bool certain = !shipment_.tables.empty() || std::ranges::any_of(needs_, [](const auto& table) {
    return table.second.sameness == rows::Sameness::different;
  });
  const bool offered = !certain && can_offer_rows();
  for (const auto& [table, need] : needs_)
    if (need.sameness != rows::Sameness::same && (certain || offered)) resend(table, need.reason);
  // A subscriber computes generated columns again for rows that are sent, perhaps with a function that has changed.
  for (const auto& [table, reason] : shipment_.tables)
    if (const core::Strings doubtful = rows::doubtful_generated_columns(table);
        !doubtful.empty() && !dialect::current().computes_columns_alike())
      core::add_all(needs_[table].generated, doubtful);
  for (const auto& [table, need] : needs_) {
    const bool resent = shipment_.tables.contains(table);
    if (resent) entry(table).changed_columns = need.changed;
    if (resent && offered) {
      entry(table).may_compute = true;
      entry(table).row_count = rows::count_rows(table);
    }
    add_checksum(table, need, resent && certain);
  }
}

std::vector<core::TableChange> TableChanges::take() {
  meet_needs();
  shipment_.check_size();
  std::vector<core::TableChange> changes;
  for (Oid table : order_) {
    core::TableChange& entry = entries_[table];
    if (entry.join == core::Join::follow && !entry.published_by.empty()) subscription::follow_from_peers(table);
    if (entry.join != core::Join::unchanged || entry.resent || entry.identity != core::Identity::unchanged ||
        !entry.leaving.empty() || !entry.cleared_columns.empty())
      changes.push_back(std::move(entry));
  }
  return changes;
}

void TableChanges::add_affected(Node* tree, const std::vector<catalog::Subject>& named,
                                const std::vector<catalog::Subject>& created, const catalog::Effects& effects) {
  std::set<Oid> changed = effects.trimmed;
  std::set<Oid> keyed;
  for (const catalog::Subject& subject : created) {
    if (is_unique_index(subject.address)) changed.insert(subject.place.table);
    if (subject.address.classId != ConstraintRelationId) continue;
    changed.insert(subject.place.table);
    const auto* constraint = pg::cached<Form_pg_constraint>(CONSTROID, subject.address.objectId);
    if (constraint->contype == CONSTRAINT_PRIMARY && !constraint->condeferrable &&
        !catalog::has_generated_column(*pg::cached<Form_pg_index>(INDEXRELID, constraint->conindid)))
      keyed.insert(subject.place.table);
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
    for (Oid table : pg::with_descendants(named.front().address.objectId))
      if (catalog::sends_key_without_partition_key(table, publications_)) changed.insert(table);
  }
  // From 18 on, NOT NULL is a constraint that can be dropped and validated by its name.
  if (pg::has_subcommand(tree, {AT_DropConstraint, AT_ValidateConstraint}) && named.front().exists)
    for (Oid table : pg::with_descendants(named.front().address.objectId)) changed.insert(table);
  for (Oid table : changed)
    if (pg::is_table(table)) reconcile_identity(table, entry(table).join == core::Join::unchanged);
  rows::refuse_published_generated_columns(effects, publications_);
}

}  // namespace ddlrepl::capture
