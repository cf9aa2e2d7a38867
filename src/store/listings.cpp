#include "store/listings.hpp"

#include "pg/catalog_rows.hpp"
#include "pg/sql.hpp"
#include "store/extension.hpp"

namespace ddlrepl::store {
namespace {

enum Column { kPublication = 1, kRelation, kColumns, kUnsent, kRowFilter, kAddsColumns, kTakenOut };

// Copies of the rows of one table, or of all.
std::vector<HeapTuple> rows_of(const pg::OpenRelation& listings, const std::string& publication, Oid table) {
  std::vector<pg::Key> keys;
  if (OidIsValid(table)) keys.push_back({kRelation, F_OIDEQ, ObjectIdGetDatum(table)});
  keys.push_back({kPublication, F_NAMEEQ, CStringGetDatum(publication.c_str())});
  std::vector<HeapTuple> rows;
  pg::Scan scan(listings, pg::replica_identity_index(listings), keys);
  while (HeapTuple row = scan.next()) rows.push_back(PG(heap_copytuple(row)));
  return rows;
}

// This takes no lock on the table.
core::Strings columns_of(Oid table) {
  core::Strings names;
  for (const pg::CatalogRow& row : pg::column_rows(table))
    names.emplace_back(NameStr(row.form<Form_pg_attribute>()->attname));
  return names;
}

}  // namespace

std::optional<Terms> stored_terms(const std::string& publication, Oid table) {
  if (!is_current()) return std::nullopt;
  const pg::OpenRelation listings(own_relation("listings"), AccessShareLock);
  const std::vector<HeapTuple> rows = rows_of(listings, publication, table);
  if (rows.empty()) return std::nullopt;
  const auto field = [&](Column column) { return listings.field(rows.front(), column).value(); };
  Terms terms{.unsent = pg::names_in_array(field(kUnsent)),
              .row_filter = pg::text_of(field(kRowFilter)),
              .adds_columns = DatumGetBool(field(kAddsColumns)),
              .is_taken_out = DatumGetBool(field(kTakenOut))};
  if (terms.unsent.empty()) return terms;
  const core::Strings then = pg::names_in_array(field(kColumns));
  const core::Strings now = columns_of(table);
  const auto [lost, unknown] = std::mismatch(then.begin(), then.end(), now.begin(), now.end());
  std::erase_if(terms.unsent, [&](const std::string& name) { return !core::contains(now, name); });
  if (lost != then.end() || !terms.adds_columns) core::add_all(terms.unsent, {unknown, now.end()});
  return terms;
}

void store_terms(const std::string& publication, Oid table, const Terms& terms) {
  if (!is_current() || (terms.is_whole() && !stored_terms(publication, table))) return;
  const pg::OpenRelation listings(own_relation("listings"), RowExclusiveLock);
  for (HeapTuple row : rows_of(listings, publication, table)) listings.remove(row);
  NameData name;
  namestrcpy(&name, publication.c_str());
  if (!terms.is_whole())
    listings.insert({NameGetDatum(&name), ObjectIdGetDatum(table), pg::to_text_array(columns_of(table)),
                     pg::to_text_array(terms.unsent), pg::to_text(terms.row_filter), BoolGetDatum(terms.adds_columns),
                     BoolGetDatum(terms.is_taken_out)});
  PG(CacheInvalidateRelcache(listings.get()));  // Sessions remember which columns are bare.
  PG(CommandCounterIncrement());
}

std::vector<Oid> tables_with_terms(const std::string& publication) {
  std::vector<Oid> tables;
  if (!is_current()) return tables;
  const pg::OpenRelation listings(own_relation("listings"), AccessShareLock);
  for (HeapTuple row : rows_of(listings, publication, InvalidOid))
    if (const Oid table = DatumGetObjectId(listings.field(row, kRelation).value_or(0)); pg::is_table(table))
      tables.push_back(table);
  return tables;
}

core::PublicationNames publications_with_terms(Oid table) {
  core::PublicationNames names;
  if (!is_current()) return names;
  const pg::OpenRelation listings(own_relation("listings"), AccessShareLock);
  pg::Scan scan(listings, pg::replica_identity_index(listings), {{kRelation, F_OIDEQ, ObjectIdGetDatum(table)}});
  while (HeapTuple row = scan.next())
    names.emplace_back(NameStr(*DatumGetName(listings.field(row, kPublication).value())));
  return names;
}

bool has_any_terms() {
  if (!is_current()) return false;
  const pg::OpenRelation listings(own_relation("listings"), AccessShareLock);
  return pg::Scan(listings, pg::replica_identity_index(listings)).next() != nullptr;
}

}  // namespace ddlrepl::store
