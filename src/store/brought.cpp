#include "store/brought.hpp"

#include "pg/relations.hpp"
#include "store/extension.hpp"

extern "C" {
#include "access/xlog.h"
}

namespace ddlrepl::store {
namespace {

enum Column { kPublication = 1, kCatalog, kObject };

// This entry says in which cluster the others were made.
ObjectAddress stamp() { return {InvalidOid, static_cast<Oid>(GetSystemIdentifier() ^ GetSystemIdentifier() >> 32), 0}; }

std::vector<pg::Key> keys_of(const ObjectAddress& object) {
  return {{kCatalog, F_OIDEQ, ObjectIdGetDatum(object.classId)}, {kObject, F_OIDEQ, ObjectIdGetDatum(object.objectId)}};
}

// Copies of the rows of one object, or of all.
std::vector<HeapTuple> rows_of(const pg::OpenRelation& table, Oid publication, const ObjectAddress* object) {
  std::vector<pg::Key> keys = object == nullptr ? std::vector<pg::Key>() : keys_of(*object);
  keys.push_back({kPublication, F_OIDEQ, ObjectIdGetDatum(publication)});
  std::vector<HeapTuple> rows;
  pg::Scan scan(table, own_relation("brought_objects"), keys);
  while (HeapTuple row = scan.next()) rows.push_back(PG(heap_copytuple(row)));
  return rows;
}

// Two transactions may remove the same row, and neither has to wait for the other.
void remove_rows(Oid publication, const ObjectAddress* object) {
  const pg::FreshSnapshot snapshot;
  const pg::OpenRelation table(own_relation("brought"), RowExclusiveLock);
  const pg::Swap<char> no_key(table->rd_rel->relreplident, REPLICA_IDENTITY_NOTHING);
  TM_FailureData another_has_deleted_it;
  for (HeapTuple row : rows_of(table, publication, object))
    PG(heap_delete(table.get(), &row->t_self, GetCurrentCommandId(true), InvalidSnapshot, false,
                   &another_has_deleted_it, false));
}

}  // namespace

bool is_brought(Oid publication, const ObjectAddress& object) {
  if (object.objectId == InvalidOid || !is_current()) return false;
  return !rows_of(pg::OpenRelation(own_relation("brought"), AccessShareLock), publication, &object).empty();
}

std::set<Oid> bringers_of(const ObjectAddress& object) {
  std::set<Oid> publications;
  if (object.objectId == InvalidOid || !is_current()) return publications;
  const pg::OpenRelation table(own_relation("brought"), AccessShareLock);
  for (pg::Scan scan(table, own_relation("brought_objects"), keys_of(object)); HeapTuple row = scan.next();)
    publications.insert(DatumGetObjectId(table.field(row, kPublication).value_or(0)));
  return publications;
}

void note_brought(Oid publication, const ObjectAddress& object) {
  pg::OpenRelation(own_relation("brought"), RowExclusiveLock)
      .insert({ObjectIdGetDatum(publication), ObjectIdGetDatum(object.classId), ObjectIdGetDatum(object.objectId)});
}

void forget_brought(Oid publication, const ObjectAddress& object) {
  if (is_brought(publication, object)) remove_rows(publication, &object);
}

std::vector<ObjectAddress> brought_objects(Oid publication) {
  std::vector<ObjectAddress> objects;
  if (!knows_brought(publication)) return objects;
  const pg::OpenRelation table(own_relation("brought"), AccessShareLock);
  for (HeapTuple row : rows_of(table, publication, nullptr))
    if (const Oid catalog = DatumGetObjectId(table.field(row, kCatalog).value_or(0)))
      objects.push_back({catalog, DatumGetObjectId(table.field(row, kObject).value_or(0)), 0});
  return objects;
}

bool knows_brought(Oid publication) { return is_brought(publication, stamp()); }

std::set<Oid> publications_that_know_brought() { return bringers_of(stamp()); }

void reset_brought(Oid publication, const std::vector<ObjectAddress>& objects) {
  remove_rows(publication, nullptr);
  for (const ObjectAddress& object : objects) note_brought(publication, object);
  note_brought(publication, stamp());
}

}  // namespace ddlrepl::store
