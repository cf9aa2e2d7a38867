#include "catalog/identity.hpp"

#include "catalog/extension.hpp"
#include "pg/compat.hpp"
#include "pg/relations.hpp"

extern "C" {
#include "access/heapam.h"
#include "catalog/indexing.h"
#include "storage/lmgr.h"
#include "utils/typcache.h"
}

namespace ddlrepl::catalog {
namespace {

// The table's row in ddlrepl.keyless_tables: whether ddlrepl manages its identity.
std::optional<bool> mark_of(Oid table, bool remove = false) {
  const pg::OpenRelation marks(own_relation("keyless_tables"), remove ? RowExclusiveLock : AccessShareLock);
  pg::Scan scan(marks, pg::replica_identity_index(marks), {{1, F_OIDEQ, ObjectIdGetDatum(table)}});
  HeapTuple row = scan.next();
  if (row == nullptr) return std::nullopt;
  const bool managed = DatumGetBool(marks.field(row, 2).value());
  if (remove) {
    PG(CommandCounterIncrement());
    PG(simple_heap_delete(marks.get(), &row->t_self));
  }
  return managed;
}

void mark(Oid table, bool managed) {
  forget_identity(table);
  pg::OpenRelation(own_relation("keyless_tables"), RowExclusiveLock)
      .insert({ObjectIdGetDatum(table), BoolGetDatum(managed)});
}

char identity_of(Oid table) { return pg::cached<Form_pg_class>(RELOID, table)->relreplident; }

// Between DEFAULT and FULL only, so no index is involved. ALTER TABLE would check the current role's privileges.
void set_identity(Oid table, char identity) {
  const pg::OpenRelation catalog(RelationRelationId, RowExclusiveLock);
  pg::guarded([&] {
    LockRelationOid(table, AccessExclusiveLock);
    HeapTuple row = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(table));
    pg::form<Form_pg_class>(row)->relreplident = identity;
    CatalogTupleUpdate(catalog.get(), &row->t_self, row);
    CommandCounterIncrement();
  });
}

bool has_key(Oid table) {
  const pg::OpenRelation open(table, AccessShareLock);
  PG(list_free(RelationGetIndexList(open.get())));
  if (!OidIsValid(open->rd_pkindex)) return false;
  return pg::cached<Form_pg_index>(INDEXRELID, open->rd_pkindex)->indimmediate;
}

// Why FULL would not let the table be updated; empty if it would.
std::string obstacle(Oid table, const std::vector<const Publication*>& updating) {
  const pg::OpenRelation open(table, AccessShareLock);
  for (int i = 0; i < RelationGetNumberOfAttributes(open.get()); i++) {
    const auto* column = TupleDescAttr(RelationGetDescr(open.get()), i);
    if (!column->attisdropped && !OidIsValid(PG(lookup_type_cache(column->atttypid, TYPECACHE_EQ_OPR))->eq_opr))
      return "The type of column " + pg::quoted(NameStr(column->attname)) + " has no equality operator";
  }
  for (const Publication* publication : updating) {
    if (PG(pg::compat::has_column_list(publication->oid, table)))
      return "Publication " + pg::quoted(publication->name) + " has a column list for it";
    if (PG(pg::compat::full_identity_needs_generated_columns(open.get(), publication->oid)))
      return "Publication " + pg::quoted(publication->name) + " leaves out its generated columns";
  }
  return "";
}

void warn(Oid table, const std::string& why) {
  pg::report(WARNING,
             {.sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
              .text = "table " + pg::quoted(pg::name_of(table).text()) + " has no key, so it rejects UPDATE and DELETE",
              .hint = "Add a primary key, or a unique index and REPLICA IDENTITY USING INDEX.",
              .detail = why});
}

}  // namespace

bool has_managed_identity(Oid table) { return identity_of(table) == REPLICA_IDENTITY_FULL && mark_of(table) == true; }

bool lacks_identity(Oid table) { return identity_of(table) == REPLICA_IDENTITY_DEFAULT && !has_key(table); }

bool may_be_marked(Oid table) { return identity_of(table) == REPLICA_IDENTITY_FULL; }

void assume_identity_managed(Oid table) {
  if (pg::is_table(table) && identity_of(table) == REPLICA_IDENTITY_FULL && !has_key(table)) mark(table, true);
}

void forget_identity(Oid table) { mark_of(table, true); }

core::Identity reconcile_identity(Oid table, const Publications& publications) {
  std::vector<const Publication*> updating;
  for (const Publication& publication : publications)
    if (publication.captures && (publication.updates || publication.deletes) && publication.covers(table))
      updating.push_back(&publication);
  if (!updating.empty() && identity_of(table) == REPLICA_IDENTITY_INDEX &&
      !OidIsValid(pg::replica_identity_index(pg::OpenRelation(table, AccessShareLock))))
    warn(table, "The index of its replica identity is gone.");
  const bool managed = has_managed_identity(table);
  if (!managed && (updating.empty() || !lacks_identity(table) || mark_of(table) == false))
    return core::Identity::unchanged;
  bool full = !has_key(table);
  if (full) {
    const std::string why = obstacle(table, updating);
    if (!why.empty() && !updating.empty()) warn(table, why + ", so REPLICA IDENTITY FULL cannot stand in for one.");
    full = why.empty();
  }
  if (full == managed) return core::Identity::unchanged;
  const core::Identity change = full ? core::Identity::full : core::Identity::key;
  apply_identity(table, change);
  return change;
}

void apply_identity(Oid table, core::Identity identity) {
  if (identity == core::Identity::full) {
    if (identity_of(table) == REPLICA_IDENTITY_DEFAULT) set_identity(table, REPLICA_IDENTITY_FULL);
    if (identity_of(table) == REPLICA_IDENTITY_FULL) mark(table, true);
  } else if (identity == core::Identity::key) {
    if (identity_of(table) == REPLICA_IDENTITY_FULL) set_identity(table, REPLICA_IDENTITY_DEFAULT);
    forget_identity(table);
  } else if (identity == core::Identity::chosen) {
    lacks_identity(table) ? mark(table, false) : forget_identity(table);
  }
}

}  // namespace ddlrepl::catalog
