#include "capture/membership.hpp"

#include "capture/bringing.hpp"
#include "catalog/bare_columns.hpp"
#include "catalog/definition.hpp"
#include "catalog/outbox.hpp"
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

// The publication's tables among the named ones, or all of its tables if none is named. Parents come before their
// partitions.
std::vector<Oid> members_of(const catalog::Publication& publication, const statements::TableNames& named) {
  if (named.empty()) return tables_of(publication);
  std::set<std::pair<int, Oid>> by_depth;
  for (Oid table : with_descendants(named))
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

// A foreign key that leads out of the scope is left out, since the rows that it refers to are not there.
core::TableChange definition_for(Oid table, const std::vector<const catalog::Publication*>& publications,
                                 bool with_parents) {
  const auto is_in_scope = [&](Oid other) {
    return std::ranges::any_of(publications, [&](const catalog::Publication* publication) {
      return publication->in_own_scope({PG(get_rel_namespace(other)), other});
    });
  };
  const catalog::TableDefinition definition = catalog::define_table(table, [&](const ObjectAddress& part) {
    const auto* key =
        part.classId == ConstraintRelationId ? pg::cached<Form_pg_constraint>(CONSTROID, part.objectId) : nullptr;
    return (key != nullptr && OidIsValid(key->confrelid) && !is_in_scope(key->confrelid)) ||
           std::ranges::any_of(publications,
                               [&](auto* publication) { return catalog::is_withheld(*publication, part); });
  });
  core::TableChange entry{.name = pg::name_of(table), .definition = definition.table};
  if (with_parents && std::ranges::all_of(catalog::parents_of(table), is_in_scope)) entry.ties = definition.parents;
  for (const core::Strings& ties : {definition.foreign_keys, definition.surroundings})
    entry.ties.insert(entry.ties.end(), ties.begin(), ties.end());
  return entry;
}

namespace {

// By this a subscriber tells its own additions from what the table may lose while it is away.
void describe_leaving(Oid table, core::TableChange& entry, const catalog::Publications& publications) {
  std::vector<const catalog::Publication*> left;
  for (const catalog::Publication& publication : publications)
    if (core::contains(entry.leaving, publication.name)) left.push_back(&publication);
  if (left.empty()) return;
  core::TableChange defined = definition_for(table, left, false);
  entry.definition = std::move(defined.definition);
  entry.ties = std::move(defined.ties);
}

}  // namespace

Membership::Membership(const statements::Moves& moves, const catalog::Publications& publications)
    : named_(moves.tables), attached_(pg::find_relation(moves.attached)) {
  if (moves.publication == nullptr)
    for (Oid table : with_descendants(named_)) remember(table, publications);
  const Oid unlogged = pg::find_relation(moves.unlogged);
  for (const catalog::Publication& publication : publications) {
    if (OidIsValid(attached_))
      for (Oid table : pg::with_descendants(attached_)) columns_.remember(publication, table);
    // The server refuses SET UNLOGGED for a table that a publication lists, and it was ddlrepl that listed this one.
    if (pg::is_table(unlogged) && core::contains(publication.schemas, pg::name_of(unlogged).schema))
      catalog::release(publication, unlogged);
    if (!publication.captures || publication.name != pg::str(moves.publication)) continue;
    publication_ = publication.oid;
    schemas_before_ = schemas_of(publication);
    std::vector<Oid> tables = members_of(publication, named_);
    for (Oid table : tables) remember(table, publications);
    for (Oid table : store::tables_with_terms(publication.name))
      if (!publication.covers(table) && publication.in_own_scope({PG(get_rel_namespace(table)), table})) {
        had_terms_.insert(table);
        tables.push_back(table);
      }
    std::set<Oid> seen;
    for (Oid table : tables)
      for (Oid member : seen.contains(table) ? std::vector<Oid>() : catalog::family_of(table)) {
        seen.insert(member);
        columns_.remember(publication, member);
      }
  }
}

void Membership::remember(Oid table, const catalog::Publications& publications) {
  if (!pg::is_table(table)) return;
  Before before{table, catalog::table_entry(table, publications), in_scope(table, publications)};
  for (const catalog::Publication& publication : publications)
    if (publication.covers(table))
      if (catalog::Terms terms = catalog::terms_of(publication, table); !terms.is_whole())
        before.terms[publication.oid] = std::move(terms);
  before_.push_back(std::move(before));
}

// ALTER PUBLICATION says what the DBA wants, but for hidden columns. Other statements only move the table about.
void Membership::settle_listings(const Before& before, const catalog::Publications& publications) const {
  const Oid table = before.table;
  const std::string schema = pg::name_of(table).schema;
  for (const catalog::Publication& publication : publications) {
    if (!publication.is_partial() || (OidIsValid(publication_) && publication.oid != publication_)) continue;
    const bool was_covered = core::contains(before.entry.covered_by, publication.name);
    catalog::Terms earlier = before.terms.contains(publication.oid)
                                 ? before.terms.at(publication.oid)
                                 : store::stored_terms(publication.name, table).value_or(catalog::Terms{});
    if (was_covered && !publication.covers(table)) {
      earlier.is_taken_out = OidIsValid(publication_) && core::contains(publication.schemas, schema);
      store::store_terms(publication.name, table, earlier);
    } else if (OidIsValid(publication_) && publication.covers(table)) {
      catalog::Terms terms = catalog::terms_of(publication, table);
      if (earlier.adds_columns) core::add_all(terms.unsent, earlier.unsent);
      terms.adds_columns = earlier.adds_columns;
      if (terms.adds_columns) catalog::set_terms(publication, table, terms);
      if (!terms.adds_columns) store::store_terms(publication.name, table, {});
      catalog::require_hidden(publication, table, terms.unsent);
    }
    if (OidIsValid(publication_)) continue;
    if (core::contains(publication.schemas, before.entry.name.schema) && !core::contains(publication.schemas, schema))
      catalog::release(publication, table);
    OidIsValid(attached_) ? catalog::adopt_among_relatives(publication, table) : catalog::adopt(publication, table);
  }
}

void Membership::describe_entering(const Before& before, const core::Strings& gained, TableChanges& tables,
                                   core::Strings& new_schemas) const {
  core::TableChange& entry = tables.entry(before.table);
  std::vector<const catalog::Publication*> entered;
  for (const catalog::Publication& publication : tables.publications()) {
    if (!core::contains(gained, publication.name) || core::contains(before.in_scope, publication.name)) continue;
    entry.entering.push_back(publication.name);
    entered.push_back(&publication);
    bring_needs_of_table(before.table, publication);
  }
  if (entered.empty() || had_terms_.contains(before.table)) return;
  core::TableChange defined = definition_for(before.table, entered, before.table != attached_);
  entry.definition = std::move(defined.definition);
  entry.ties = std::move(defined.ties);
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
    settle_listings(before, publications);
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
    entry.leaving = before.in_scope;
    std::erase_if(entry.leaving, [now = in_scope(before.table, publications)](const std::string& publication) {
      return core::contains(now, publication);
    });
    // A row filter hides how many rows there are.
    if (std::ranges::all_of(before.terms, [](const auto& terms) { return terms.second.row_filter.empty(); }))
      entry.rows_left = count_rows_left(before.table, before.entry, entry, bytes_to_count);
    if (entry.was && !entry.covered_by.empty()) entry.join = core::Join::follow;  // a cascade's scope may differ
    // ALTER PUBLICATION may have given the table another column list or row filter.
    if (entry.join != core::Join::unchanged || (OidIsValid(publication_) && catalog::may_be_marked(before.table)) ||
        catalog::sends_key_without_partition_key(before.table, publications))
      tables.reconcile_identity(before.table);
    if (entry.identity != core::Identity::unchanged) core::add_all(changed, entry.covered_by);
    if (gained.empty()) {
      describe_leaving(before.table, entry, publications);
      continue;
    }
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

void Membership::send() const {
  const auto publications = catalog::publications();
  const auto publication = std::ranges::find(*publications, publication_, &catalog::Publication::oid);
  if (publication == publications->end()) return;
  std::vector<Oid> schemas = schemas_of(*publication);
  const auto has_left = [&](Oid schema) { return std::ranges::count(schemas, schema) == 0; };
  const bool has_shrunk = std::ranges::any_of(schemas_before_, has_left);
  std::erase_if(schemas, [&](Oid schema) { return std::ranges::count(schemas_before_, schema) > 0; });
  NewSchemas added(*publication, store::is_current() ? schemas : std::vector<Oid>());
  added.send_what_tables_need();

  TableChanges tables(*publications);
  core::TableUpdate update;
  const core::PublicationNames audience = compare(tables, update.new_schemas);
  update.tables = tables.take();
  core::Event event = catalog::start_bookkeeping("tables that join or leave a publication", std::move(update));
  event.context.publications = audience;
  catalog::send(event, *publications);
  send_column_changes();
  added.send_the_rest();
  if (has_shrunk && store::is_current()) keep_needs_in_scope(*publication);
}

}  // namespace ddlrepl::capture
