#include "capture/membership.hpp"

#include "catalog/definition.hpp"
#include "catalog/identity.hpp"
#include "pg/nodes.hpp"
#include "pg/relations.hpp"
#include "pg/sql.hpp"
#include "rows/storage.hpp"
#include "store/extension.hpp"

namespace ddlrepl::capture {
namespace {

constexpr int64 kMostBytesToCount = int64{64} << 20;

core::Strings in_scope(Oid table, const catalog::Publications& publications) {
  return catalog::subject_for(pg::relation_address(table), core::Action::changed, publications).audience;
}

std::vector<Oid> with_descendants(const statements::TableNames& names) {
  std::vector<Oid> tables;
  for (const RangeVar* name : names)
    if (const Oid top = pg::find_relation(name); pg::is_table(top))
      for (Oid table : pg::with_descendants(top)) tables.push_back(table);
  return tables;
}

std::vector<Oid> all_tables() {
  std::vector<Oid> tables;
  for (const std::string& oid : pg::query_column("SELECT oid FROM pg_class WHERE relkind IN ('r', 'p')"))
    tables.push_back(pg::to_oid(oid));
  return tables;
}

// The publication's tables among the named ones, or all of its tables if none is named. Parents come before their
// partitions.
std::vector<Oid> members_of(const catalog::Publication& publication, const statements::TableNames& named) {
  std::set<std::pair<int, Oid>> by_depth;
  for (Oid table : named.empty() ? all_tables() : with_descendants(named))
    if (publication.covers(table) && !store::is_own_schema(PG(get_rel_namespace(table))))
      by_depth.emplace(pg::ancestors_of(table).size(), table);
  std::vector<Oid> members;
  for (const auto& entry : by_depth) members.push_back(entry.second);
  return members;
}

// Only small tables are counted, lest the statement keep its locks much longer. SET UNLOGGED reads all rows anyway.
std::optional<int64_t> count_rows_left(Oid table, const core::TableChange& before, const core::TableChange& after,
                                       int64& bytes_to_count) {
  const auto is_left = [&](const std::string& name) { return !core::contains(after.covered_by, name); };
  const auto goes_by_root = [&](const std::string& name) { return !core::contains(after.published_by, name); };
  if (PG(get_rel_relkind(table)) != RELKIND_RELATION ||
      (std::ranges::none_of(before.covered_by, is_left) && std::ranges::none_of(before.published_by, goes_by_root)))
    return std::nullopt;
  const int64 bytes = PG(get_rel_persistence(table)) == RELPERSISTENCE_UNLOGGED ? 0 : rows::stored_bytes(table);
  if (bytes > bytes_to_count) return std::nullopt;
  bytes_to_count -= bytes;
  return rows::count_rows(table);
}

}  // namespace

Membership::Membership(const statements::Moves& moves, const catalog::Publications& publications)
    : named_(moves.tables), attached_(pg::find_relation(moves.attached)) {
  if (moves.publication == nullptr)
    for (Oid table : with_descendants(named_)) remember(table, publications);
  const Oid unlogged = pg::find_relation(moves.unlogged);
  for (const catalog::Publication& publication : publications) {
    // The server refuses SET UNLOGGED for a table that a publication lists, and it was ddlrepl that listed this one.
    if (pg::is_table(unlogged) && core::contains(publication.schemas, pg::name_of(unlogged).schema))
      publication.release(unlogged);
    if (!publication.captures || publication.name != pg::str(moves.publication)) continue;
    publication_ = publication.oid;
    for (Oid table : members_of(publication, named_)) remember(table, publications);
  }
}

void Membership::remember(Oid table, const catalog::Publications& publications) {
  const auto filters_it = [&](const catalog::Publication& publication) {
    return publication.covers(table) && !catalog::listing_for(publication, table).filtered_columns.empty();
  };
  if (pg::is_table(table))
    before_.push_back({table, catalog::table_entry(table, publications), in_scope(table, publications),
                       std::ranges::any_of(publications, filters_it)});
}

void Membership::describe_entering(const Before& before, const core::Strings& gained, TableChanges& tables,
                                   core::Strings& new_schemas) const {
  core::TableChange& entry = tables.entry(before.table);
  for (const std::string& name : gained)
    if (!core::contains(before.in_scope, name)) entry.entering.push_back(name);
  if (entry.entering.empty()) return;
  const catalog::TableDefinition definition = catalog::define_table(before.table);
  entry.definition = definition.table;
  if (before.table != attached_ && std::ranges::all_of(catalog::parents_of(before.table), [&](Oid parent) {
        return core::overlap(in_scope(parent, tables.publications()), entry.entering);
      }))
    entry.ties = definition.parents;
  for (const core::Strings& ties : {definition.foreign_keys, definition.surroundings})
    entry.ties.insert(entry.ties.end(), ties.begin(), ties.end());
  core::add_all(new_schemas, {entry.name.schema});
}

core::Strings Membership::compare(TableChanges& tables, core::Strings& new_schemas) const {
  const catalog::Publications& publications = tables.publications();
  std::vector<Before> all = before_;
  for (const catalog::Publication& publication : publications) {
    if (publication.oid != publication_) continue;
    std::set<Oid> known;
    for (const Before& before : before_) known.insert(before.table);
    for (Oid table : members_of(publication, named_)) {
      if (known.count(table) > 0) continue;
      Before before{table, catalog::table_entry(table, publications), in_scope(table, publications)};
      for (core::Strings* names : {&before.entry.covered_by, &before.entry.published_by, &before.in_scope})
        names->erase(std::remove(names->begin(), names->end(), publication.name), names->end());
      all.push_back(std::move(before));
    }
  }

  core::Strings changed;
  int64 bytes_to_count = kMostBytesToCount;
  for (const Before& before : all) {
    if (!pg::is_table(before.table)) continue;
    const core::QualifiedName name = pg::name_of(before.table);
    for (const catalog::Publication& publication : publications) {
      if (core::contains(publication.schemas, before.entry.name.schema) &&
          !core::contains(publication.schemas, name.schema))
        publication.release(before.table);
      publication.adopt(before.table);
    }
    core::TableChange& entry = tables.entry(before.table);
    if (name.schema != before.entry.name.schema) entry.was = before.entry.name;
    core::Strings gained;
    for (const catalog::Publication& publication : publications) {
      const auto flips = [&](core::Strings core::TableChange::*names) {
        return core::contains(entry.*names, publication.name) != core::contains(before.entry.*names, publication.name);
      };
      if (!publication.captures || !(flips(&core::TableChange::covered_by) || flips(&core::TableChange::published_by)))
        continue;
      entry.join = core::Join::follow;
      if (!core::contains(changed, publication.name)) changed.push_back(publication.name);
      if (!core::contains(before.entry.covered_by, publication.name)) gained.push_back(publication.name);
    }
    if (!before.is_filtered) entry.rows_left = count_rows_left(before.table, before.entry, entry, bytes_to_count);
    if (entry.was && !entry.covered_by.empty()) entry.join = core::Join::follow;  // a cascade's scope may differ
    // ALTER PUBLICATION may have given the table another column list or row filter.
    if (entry.join != core::Join::unchanged || (OidIsValid(publication_) && catalog::may_be_marked(before.table)))
      tables.reconcile_identity(before.table);
    if (entry.identity != core::Identity::unchanged) core::add_all(changed, entry.covered_by);
    if (gained.empty()) continue;
    if (catalog::has_managed_identity(before.table)) entry.identity = core::Identity::full;
    describe_entering(before, gained, tables, new_schemas);
    // ALTER PUBLICATION has not locked the table, so the subscriber copies it by itself.
    if (OidIsValid(publication_))
      entry.join = core::Join::copy;
    else
      tables.resend(before.table, entry.entering.empty() ? "it has become logged" : "it has entered a publication");
  }
  return changed;
}

}  // namespace ddlrepl::capture
