#include "capture/kept_listings.hpp"

#include "catalog/bare_columns.hpp"
#include "catalog/definition.hpp"
#include "catalog/outbox.hpp"
#include "pg/catalog_rows.hpp"
#include "pg/compat.hpp"
#include "pg/nodes.hpp"
#include "store/brought.hpp"

extern "C" {
#include "catalog/pg_publication_rel.h"
#include "commands/tablecmds.h"
}

namespace ddlrepl::capture {
namespace {

std::set<AttrNumber> numbers_of(Oid table, const core::Strings& columns) {
  std::set<AttrNumber> numbers;
  for (const std::string& column : columns) numbers.insert(PG(get_attnum(table, column.c_str())));
  return numbers;
}

// The entry no longer depends on its listed columns, so that those can be dropped or converted.
void untie_columns(Oid publication, Oid table, const std::set<AttrNumber>& but) {
  const pg::OpenRelation dependencies(DependRelationId, RowExclusiveLock);
  for (const pg::CatalogRow& row :
       pg::catalog_rows(PublicationRelRelationId,
                        {{Anum_pg_publication_rel_prrelid, table}, {Anum_pg_publication_rel_prpubid, publication}})) {
    pg::Scan scan(dependencies, DependDependerIndexId,
                  {{Anum_pg_depend_classid, F_OIDEQ, ObjectIdGetDatum(PublicationRelRelationId)},
                   {Anum_pg_depend_objid, F_OIDEQ, ObjectIdGetDatum(row.form<Form_pg_publication_rel>()->oid)}},
                  nullptr);
    while (HeapTuple edge = scan.next())
      if (const auto column = static_cast<AttrNumber>(pg::form<Form_pg_depend>(edge)->refobjsubid);
          column != 0 && !but.contains(column))
        PG(CatalogTupleDelete(dependencies.get(), &edge->t_self));
  }
  PG(CommandCounterIncrement());
}

// Its subscribers then know that their rows are stale, and copy them again if the table comes back.
void announce_leaving(const catalog::Publication& publication, Oid table) {
  const auto publications = catalog::publications();
  core::TableChange entry = catalog::table_entry(table, *publications);
  entry.join = core::Join::follow;
  entry.leaving = {publication.name};
  core::Event event =
      catalog::start_bookkeeping("end of the rows of table " + entry.name.text(), core::TableUpdate{.tables = {entry}});
  event.context.publications = entry.leaving;
  catalog::send(event, *publications);
}

}  // namespace

// When the server reports a change, its caches still show the table as it was.
KeptListings::Kept& KeptListings::keep(const catalog::Publication& publication, Oid table, AttrNumber new_column) {
  const auto [entry, is_first] = kept_.try_emplace({publication.oid, table}, Kept{publication, table});
  Kept& kept = entry->second;
  if (!is_first) return kept;
  kept.terms = store::stored_terms(publication.name, table).value_or(catalog::Terms{});
  kept.was_covered = publication.covers(table);
  // A generated column that reads a hidden one holds its secret when it becomes a plain column.
  kept.unsent = numbers_of(table, catalog::unsent_columns(publication, table));
  for (AttrNumber column : numbers_of(table, catalog::bare_columns(publication, table)))
    if (PG(get_attgenerated(table, column)) != '\0') kept.unsent.insert(column);
  kept.unsent.erase(new_column);
  for (const pg::CatalogRow& row : pg::column_rows(table))
    if (const AttrNumber number = row.form<Form_pg_attribute>()->attnum; number != new_column)
      kept.last_column = number;
  const pg::compat::Listing listing = pg::compat::listing_of(publication.oid, table);
  kept.filter = listing.filter;
  kept.filtered = numbers_of(table, listing.filtered_columns);
  return kept;
}

void KeptListings::make_way_for(Node* tree, const catalog::Publications& publications) {
  auto* statement = AS(AlterTableStmt, tree);
  if (statement == nullptr || !catalog::has_partial_scope(publications) || !store::has_any_terms()) return;
  // This is the statement's own first step: the same lock, after the same privilege check.
  const Oid top = PG(AlterTableLookupRelation(statement, AlterTableGetLockLevel(statement->cmds)));
  if (!pg::is_table(top)) return;
  for (Oid table : pg::with_descendants(top)) {
    const core::PublicationNames with_terms = store::publications_with_terms(table);
    for (const catalog::Publication& publication : publications) {
      if (!core::contains(with_terms, publication.name)) continue;
      Kept& kept = keep(publication, table);
      if (!kept.terms.adds_columns || !publication.lists(table) ||
          !pg::has_subcommand(tree, {AT_DropColumn, AT_AlterColumnType}))
        continue;
      untie_columns(publication.oid, table, kept.filtered);
      kept.must_be_listed_again = true;
    }
  }
}

void KeptListings::note(ObjectAccessType access, const ObjectAddress& object,
                        const catalog::Publications& publications) {
  const bool is_dropped = access == OAT_DROP;
  const bool is_of_table = object.classId == RelationRelationId && (object.objectSubId != 0 || is_dropped);
  if ((!is_dropped && !is_of_table) || !catalog::has_partial_scope(publications)) return;
  const bool is_first = is_of_table && seen_.insert(object.objectId).second;
  const auto with_terms = is_first ? store::publications_with_terms(object.objectId) : core::PublicationNames();
  const auto bringers = is_dropped && object.objectSubId == 0 ? store::bringers_of(object) : std::set<Oid>();
  const auto [lister, listed] =
      object.classId == PublicationRelRelationId ? pg::compat::listed_by(object.objectId) : std::pair<Oid, Oid>();
  for (const catalog::Publication& publication : publications) {
    if (!publication.is_partial()) continue;
    if (core::contains(with_terms, publication.name))
      keep(publication, object.objectId, static_cast<AttrNumber>(access == OAT_POST_CREATE ? object.objectSubId : 0));
    if (const Oid table = listed; lister == publication.oid && PG(pg::compat::is_filtered(publication.oid, table)))
      keep(publication, table).must_be_listed_again = true;
    if (bringers.contains(publication.oid)) dropped_needs_.emplace_back(publication.oid, object);
    // While the table is out of the publication, its filter is only text.
    if (const auto kept = kept_.find({publication.oid, object.objectId}); is_of_table && kept != kept_.end())
      kept->second.terms.is_taken_out |= access != OAT_POST_CREATE && !kept->second.terms.row_filter.empty();
  }
}

catalog::Terms KeptListings::Kept::terms_now() const {
  catalog::Terms now = terms;
  now.unsent.clear();
  std::set<AttrNumber> lost = filtered;
  for (const pg::CatalogRow& row : pg::column_rows(table)) {
    const auto* column = row.form<Form_pg_attribute>();
    lost.erase(column->attnum);
    const bool is_new = column->attnum > last_column;
    if (column->attgenerated == '\0' &&
        (is_new ? !terms.adds_columns && !unsent.empty() : unsent.contains(column->attnum)))
      now.unsent.emplace_back(NameStr(column->attname));
  }
  now.is_taken_out |= !lost.empty();
  if (!filter.empty() && lost.empty()) now.row_filter = catalog::expression_as_sql(filter, table);
  return now;
}

void KeptListings::restore() {
  for (const auto& [publication, object] : dropped_needs_) store::forget_brought(publication, object);
  for (const auto& [key, kept] : kept_) {
    const catalog::Publication& publication = kept.publication;
    if (!pg::is_table(kept.table)) {
      store::store_terms(publication.name, kept.table, {});
      continue;
    }
    const catalog::Terms terms = kept.terms_now();
    if (!kept.was_covered || (!kept.must_be_listed_again && !publication.covers(kept.table))) {
      store::store_terms(publication.name, kept.table, terms);
    } else if (kept.must_be_listed_again || terms.unsent != catalog::unsent_columns(publication, kept.table)) {
      catalog::set_terms(publication, kept.table, terms);
      if (!publication.covers(kept.table)) announce_leaving(publication, kept.table);
    } else if (terms.adds_columns) {
      store::store_terms(publication.name, kept.table, {.unsent = terms.unsent, .adds_columns = true});
    }
  }
}

void KeptListings::check_identities() const {
  for (const auto& [key, kept] : kept_)
    if (pg::is_table(kept.table)) catalog::require_visible_identity(kept.publication, kept.table);
}

}  // namespace ddlrepl::capture
