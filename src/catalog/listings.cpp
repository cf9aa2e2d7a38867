#include "catalog/listings.hpp"

#include "catalog/bare_columns.hpp"
#include "catalog/definition.hpp"
#include "catalog/dependents.hpp"
#include "pg/catalog_rows.hpp"
#include "pg/compat.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"
#include "store/bridge.hpp"
#include "store/extension.hpp"

extern "C" {
#include "access/sysattr.h"
}

namespace ddlrepl::catalog {
namespace {

void unlist(const Publication& publication, Oid table) {
  if (!publication.lists(table)) return;
  const pg::Role owner(store::extension_owner());
  pg::query("ALTER PUBLICATION " + pg::identifier(publication.name) + " DROP TABLE ONLY " +
            pg::qualified(pg::name_of(table)));
}

void list(const Publication& publication, Oid table, const core::Strings& columns, const std::string& row_filter) {
  unlist(publication, table);
  const pg::Role owner(store::extension_owner());
  pg::query("ALTER PUBLICATION " + pg::identifier(publication.name) + " ADD TABLE ONLY " +
            pg::qualified(pg::name_of(table)) + (columns.empty() ? "" : " (" + pg::identifier_list(columns) + ')') +
            (row_filter.empty() ? "" : " WHERE (" + row_filter + ')'));
}

core::Strings stored_columns_but(Oid table, const core::Strings& others) {
  core::Strings names;
  for (const pg::CatalogRow& row : pg::column_rows(table))
    if (const auto* column = row.form<Form_pg_attribute>();
        column->attgenerated == '\0' && !core::contains(others, NameStr(column->attname)))
      names.emplace_back(NameStr(column->attname));
  return names;
}

bool is_partitioned(Oid table) { return PG(get_rel_relkind(table)) == RELKIND_PARTITIONED_TABLE; }

bool belongs_in(const Publication& publication, Oid table) {
  return !publication.schemas.empty() && pg::is_table(table) &&
         core::contains(publication.schemas, pg::name_of(table).schema) &&
         PG(get_rel_persistence(table)) == RELPERSISTENCE_PERMANENT;
}

// A table's own entry counts unless its rows go under another name. A partitioned table has no rows of its own.
bool has_terms_of_its_own(const Publication& publication, Oid table) {
  return published_as(publication, table) == table && (publication.via_root || !is_partitioned(table));
}

bool adds_columns(const Publication& publication, Oid table) {
  const std::optional<Terms> stored = store::stored_terms(publication.name, table);
  return stored && stored->adds_columns;
}

void add_terms_of_relatives(const Publication& publication, Oid table, Terms& terms) {
  const bool is_partition = PG(get_rel_relispartition(table));
  if (is_partition || is_partitioned(table)) core::add_all(terms.unsent, bare_columns(publication, table));
  for (Oid parent : parents_of(table)) {
    const Terms inherited = terms_of(publication, parent);
    core::add_all(terms.unsent, inherited.unsent);
    terms.adds_columns |= inherited.adds_columns;
    if (terms.row_filter.empty() && !is_partition) terms.row_filter = inherited.row_filter;
  }
  // Under the root's name, its partitions' filters would no longer apply.
  if (publication.via_root && is_partitioned(table) && terms.row_filter.empty())
    for (Oid member : pg::with_descendants(table))
      terms.is_taken_out |= !pg::compat::listing_of(publication.oid, member).filter.empty();
}

}  // namespace

core::Strings unsent_columns(const Publication& publication, Oid table) {
  if (!publication.is_partial() || pg::compat::kMajor < 15) return {};
  if (const core::Strings listed = listing_for(publication, table).columns; !listed.empty())
    return stored_columns_but(table, listed);
  const std::optional<Terms> stored = store::stored_terms(publication.name, table);
  return stored && (stored->adds_columns || !publication.covers(table)) ? stored->unsent : core::Strings();
}

Terms terms_of(const Publication& publication, Oid table) {
  if (!publication.is_partial()) return {};
  if (!publication.covers(table)) return store::stored_terms(publication.name, table).value_or(Terms{});
  Terms terms{.unsent = unsent_columns(publication, table), .adds_columns = adds_columns(publication, table)};
  if (const std::string filter = listing_for(publication, table).filter; !filter.empty())
    terms.row_filter = expression_as_sql(filter, published_as(publication, table));
  return terms;
}

void set_terms(const Publication& publication, Oid table, const Terms& terms) {
  const core::Strings sent = stored_columns_but(table, terms.unsent);
  const bool is_narrowed = sent.size() < stored_columns_but(table, {}).size();
  if (terms.is_taken_out || (is_narrowed && sent.empty())) {
    unlist(publication, table);
    Terms remembered = terms;
    remembered.is_taken_out = true;
    store::store_terms(publication.name, table, remembered);
    return pg::report(WARNING,
                      {.sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                       .text = "publication " + pg::quoted(publication.name) + " does not carry the rows of table " +
                               pg::quoted(pg::name_of(table).text()),
                       .hint = "Add it with ALTER PUBLICATION, and the column list or row filter that it needs.",
                       .detail = "It has been taken out, or its column list or row filter no longer fits it."});
  }
  if (has_terms_of_its_own(publication, table)) {
    if (is_narrowed || !terms.row_filter.empty() || publication.lists(table) || !publication.covers(table))
      list(publication, table, is_narrowed ? sent : core::Strings(), terms.row_filter);
  } else if (!publication.covers(table)) {
    list(publication, table, {}, "");
  }
  store::store_terms(publication.name, table,
                     terms.adds_columns && is_narrowed ? Terms{.unsent = terms.unsent, .adds_columns = true} : Terms{});
}

void adopt(const Publication& publication, Oid table) {
  if (!belongs_in(publication, table) || publication.covers(table)) return;
  Terms terms = terms_of(publication, table);
  add_terms_of_relatives(publication, table, terms);
  set_terms(publication, table, terms);
}

void adopt_among_relatives(const Publication& publication, Oid table) {
  if (!publication.is_partial()) return;
  if (!publication.covers(table)) return adopt(publication, table);
  if (!PG(get_rel_relispartition(table)) || bare_columns(publication, table).empty()) return;
  Terms terms = terms_of(publication, table);
  const core::Strings own_list = pg::compat::listing_of(publication.oid, table).columns;
  if (publication.via_root && !own_list.empty())
    require_hidden(publication, table, stored_columns_but(table, own_list));
  add_terms_of_relatives(publication, table, terms);
  set_terms(publication, table, terms);
}

void release(const Publication& publication, Oid table) {
  if (!publication.lists(table)) return;
  const Terms terms = terms_of(publication, table);
  unlist(publication, table);
  store::store_terms(publication.name, table, terms);
}

void list_bridge(const Publication& publication, bool is_updating_ddlrepl) {
  const Oid bridge = store::bridge_table();
  if (publication.all_tables) return;
  const bool can_filter = pg::compat::kMajor >= 15 && (is_updating_ddlrepl || store::is_current());
  const std::string filter = can_filter ? store::filter_for_copies(publication.name) : "";
  if (publication.lists(bridge)) {
    const pg::compat::Listing listing = pg::compat::listing_of(publication.oid, bridge);
    const std::string present = listing.filter.empty() ? "" : expression_as_sql(listing.filter, bridge);
    if (listing.columns.empty() && present == (can_filter ? filter.substr(0, filter.size() - 1) + "::text)" : ""))
      return;
    // An open transaction has written its events for the old filter.
    PG(LockRelationOid(bridge, ShareRowExclusiveLock));
  }
  list(publication, bridge, {}, filter);
}

void unlist_bridge(const Publication& publication) { unlist(publication, store::bridge_table()); }

void require_hidden(const Publication& publication, Oid table, const core::Strings& columns) {
  if (columns.empty() || PG(get_rel_relkind(table)) != RELKIND_RELATION) return;
  const core::Strings listed = listing_for(publication, table).columns;
  for (const std::string& column : columns)
    if (listed.empty() || core::contains(listed, column))
      pg::fail({.sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                .text = "publication " + pg::quoted(publication.name) + " would begin to send column " +
                        pg::quoted(column) + " of table " + pg::quoted(pg::name_of(table).text()),
                .hint = "Hide the column in the partitioned table first, or stop hiding it in this one.",
                .detail = "Under publish_via_partition_root, a partition's rows are sent with its root's columns."});
}

void require_visible_identity(const Publication& publication, Oid table) {
  if (!(publication.updates || publication.deletes) || is_partitioned(table) || !publication.covers(table) ||
      !adds_columns(publication, table))
    return;
  const pg::OpenRelation open(table, AccessShareLock);
  const Bitmapset* key = PG(RelationGetIndexAttrBitmap(open.get(), INDEX_ATTR_BITMAP_IDENTITY_KEY));
  for (const std::string& column : unsent_columns(publication, table))
    if (open->rd_rel->relreplident == REPLICA_IDENTITY_FULL ||
        PG(bms_is_member(get_attnum(table, column.c_str()) - FirstLowInvalidHeapAttributeNumber, key)))
      pg::fail({.sqlstate = ERRCODE_INVALID_COLUMN_REFERENCE,
                .text = "column " + pg::quoted(column) + " cannot be both hidden from publication " +
                        pg::quoted(publication.name) + " and in the replica identity of table " +
                        pg::quoted(pg::name_of(table).text()),
                .hint = "Choose a unique index on other columns with REPLICA IDENTITY USING INDEX.",
                .detail = "The server would refuse the table's updates and deletes."});
}

std::vector<Oid> tables_in_schemas_of(const Publication& publication) {
  std::vector<Oid> tables;
  for (const std::string& schema : publication.schemas)
    for (Oid table : tables_in_schema(pg::find_schema(schema)))
      if (belongs_in(publication, table)) tables.push_back(table);
  std::stable_partition(tables.begin(), tables.end(), [](Oid table) { return parents_of(table).empty(); });
  return tables;
}

std::vector<Oid> tables_without_rows(const Publication& publication) {
  std::vector<Oid> tables = tables_in_schemas_of(publication);
  std::erase_if(tables, [&](Oid table) { return is_partitioned(table) || publication.covers(table); });
  return tables;
}

}  // namespace ddlrepl::catalog
