#include "capture/membership.hpp"

#include "capture/rows.hpp"
#include "pg/definition.hpp"
#include "pg/extension.hpp"
#include "pg/identity.hpp"
#include "pg/sql.hpp"
#include "pg/statements.hpp"
#include "pg/subscriptions.hpp"
#include "pg/relations.hpp"

extern "C" {
#include "catalog/pg_publication.h"
}

namespace ddlrepl::capture {
namespace {

core::Strings in_scope(Oid table, const pg::Publications& publications) {
  return subject_for(pg::relation_address(table), core::Action::changed, publications).audience;
}

// All tables of a publication that lists tables or schemas, parents before their partitions.
std::vector<Oid> members_of(const pg::Publication& publication) {
  std::vector<Oid> members;
  for (const std::string& oid : pg::query_column(
           "SELECT oid FROM pg_class WHERE relkind IN ('r', 'p') AND oid >= 16384 "
           "ORDER BY CASE WHEN relispartition THEN (SELECT count(*) FROM pg_partition_ancestors(oid)) ELSE 0 END, oid"))
    if (publication.covers(pg::to_oid(oid)) && !pg::is_own_schema(PG(get_rel_namespace(pg::to_oid(oid)))))
      members.push_back(pg::to_oid(oid));
  return members;
}

}  // namespace

core::TableChange& TableChanges::entry(Oid table) {
  auto found = entries_.find(table);
  if (found != entries_.end()) return found->second;
  order_.push_back(table);
  return entries_[table] = pg::table_entry(table, publications_);
}

void TableChanges::add_new(Oid table, bool known_to_have_key) {
  for (const pg::Publication& publication : publications_) publication.adopt(table);
  if (!entry(table).covered_by.empty()) entry(table).join = core::Join::follow;
  if (!known_to_have_key) reconcile_identity(table);
}

void TableChanges::reconcile_identity(Oid table) {
  const core::Identity change = pg::reconcile_identity(table, publications_);
  if (change != core::Identity::unchanged) entry(table).identity = change;
}

void TableChanges::resend(Oid table, const std::string& reason) {
  if (!may_resend(table, entry(table), publications_)) return;
  entry(table).resent = true;
  resent_.emplace(table, reason);
}

void TableChanges::put_into(core::Context& context) {
  for (Oid table : order_) {
    core::TableChange& entry = entries_[table];
    if (entry.join == core::Join::follow && !entry.published_by.empty()) pg::follow_from_peers(table);
    if (entry.join != core::Join::unchanged || entry.resent || entry.identity != core::Identity::unchanged)
      context.tables.push_back(std::move(entry));
  }
}

Membership::Membership(Node* tree, const pg::Publications& publications) {
  const auto remember_all = [&](const RangeVar* name) {
    const Oid top = name == nullptr ? InvalidOid : PG(RangeVarGetRelid(name, NoLock, true));
    if (pg::is_table(top))
      for (Oid table : pg::with_descendants(top)) remember(table, publications);
    return top;
  };
  if (auto* move = AS(AlterObjectSchemaStmt, tree)) remember_all(move->relation);
  if (auto* alter = AS(AlterTableStmt, tree)) {
    for (const AlterTableCmd* command : pg::items<AlterTableCmd>(alter->cmds)) {
      if (auto* partition = AS(PartitionCmd, command->def)) {
        const Oid top = remember_all(partition->name);
        if (command->subtype == AT_AttachPartition) attached_ = top;
      }
      if (command->subtype != AT_SetLogged && command->subtype != AT_SetUnLogged) continue;
      const Oid table = remember_all(alter->relation);
      // The server refuses SET UNLOGGED for a listed table, and ddlrepl listed this one.
      for (const pg::Publication& publication : publications)
        if (command->subtype == AT_SetUnLogged && pg::is_table(table) &&
            core::contains(publication.schemas, pg::name_of(table).schema))
          publication.release(table);
    }
  }
  if (auto* alter = AS(AlterPublicationStmt, tree)) {
    for (const pg::Publication& publication : publications) {
      if (!publication.captures || publication.name != alter->pubname) continue;
      publication_ = publication.oid;
      for (Oid table : members_of(publication)) remember(table, publications);
    }
  }
}

void Membership::remember(Oid table, const pg::Publications& publications) {
  if (pg::is_table(table))
    before_.push_back({table, pg::table_entry(table, publications), in_scope(table, publications)});
}

void Membership::describe_entering(const Before& before, const core::Strings& gained, TableChanges& tables,
                                   core::Context& context) const {
  core::TableChange& entry = tables.entry(before.table);
  for (const std::string& name : gained)
    if (!core::contains(before.in_scope, name)) entry.entering.push_back(name);
  if (entry.entering.empty()) return;
  entry.definition = pg::define_table(before.table);
  const auto parents =
      pg::query_column("SELECT inhparent FROM pg_inherits WHERE inhrelid = $1::oid", {std::to_string(before.table)});
  if (before.table != attached_ && std::all_of(parents.begin(), parents.end(), [&](const std::string& parent) {
        return core::overlap(in_scope(pg::to_oid(parent), tables.publications()), entry.entering);
      }))
    entry.ties = pg::define_parents(before.table);
  for (std::string& tie : pg::define_surroundings(before.table)) entry.ties.push_back(std::move(tie));
  if (!core::contains(context.new_schemas, entry.name.schema)) context.new_schemas.push_back(entry.name.schema);
}

core::Strings Membership::compare(TableChanges& tables, core::Context& context) const {
  const pg::Publications& publications = tables.publications();
  std::vector<Before> all = before_;
  for (const pg::Publication& publication : publications) {
    if (publication.oid != publication_) continue;
    std::set<Oid> known;
    for (const Before& before : before_) known.insert(before.table);
    for (Oid table : members_of(publication)) {
      if (known.count(table) > 0) continue;
      Before before{table, pg::table_entry(table, publications), in_scope(table, publications)};
      for (core::Strings* names : {&before.entry.covered_by, &before.entry.published_by, &before.in_scope})
        names->erase(std::remove(names->begin(), names->end(), publication.name), names->end());
      all.push_back(std::move(before));
    }
  }

  core::Strings changed;
  for (const Before& before : all) {
    if (!pg::is_table(before.table)) continue;
    const core::QualifiedName name = pg::name_of(before.table);
    for (const pg::Publication& publication : publications) {
      if (core::contains(publication.schemas, before.entry.name.schema) &&
          !core::contains(publication.schemas, name.schema))
        publication.release(before.table);
      publication.adopt(before.table);
    }
    core::TableChange& entry = tables.entry(before.table);
    if (name.schema != before.entry.name.schema) entry.was = before.entry.name;
    core::Strings gained;
    for (const pg::Publication& publication : publications) {
      const auto flips = [&](core::Strings core::TableChange::*names) {
        return core::contains(entry.*names, publication.name) != core::contains(before.entry.*names, publication.name);
      };
      if (!publication.captures || !(flips(&core::TableChange::covered_by) || flips(&core::TableChange::published_by)))
        continue;
      entry.join = core::Join::follow;
      if (!core::contains(changed, publication.name)) changed.push_back(publication.name);
      if (!core::contains(before.entry.covered_by, publication.name)) gained.push_back(publication.name);
    }
    if (entry.was && !entry.covered_by.empty()) entry.join = core::Join::follow;  // a cascade's scope may differ
    if (entry.join != core::Join::unchanged) tables.reconcile_identity(before.table);
    if (gained.empty()) continue;
    if (pg::has_managed_identity(before.table)) entry.identity = core::Identity::full;
    describe_entering(before, gained, tables, context);
    // ALTER PUBLICATION has not locked the table, so the subscriber copies it by itself.
    if (OidIsValid(publication_))
      entry.join = core::Join::copy;
    else
      tables.resend(before.table, entry.entering.empty() ? "it has become logged" : "it has entered a publication");
  }
  return changed;
}

}  // namespace ddlrepl::capture
