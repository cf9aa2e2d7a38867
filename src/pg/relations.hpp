// Direct access to tables: no planner, trigger or privilege check.
#pragma once

#include "core/names.hpp"
#include "pg/error.hpp"

extern "C" {
#include "access/genam.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"
}

namespace ddlrepl::pg {

Field field_of(HeapTuple row, TupleDesc columns, int column);  // counted from 1

// An open relation. Its lock lasts until the transaction ends.
class OpenRelation {
 public:
  OpenRelation(Oid relation, LOCKMODE lock);
  ~OpenRelation();
  OpenRelation(const OpenRelation&) = delete;
  Relation get() const { return relation_; }
  Relation operator->() const { return relation_; }
  Field field(HeapTuple row, int column) const { return field_of(row, RelationGetDescr(relation_), column); }
  void insert(const std::vector<Field>& fields) const;
  void remove(HeapTuple row) const;

 private:
  Relation relation_;
};

// The lock under which to open a table for its definition: none if this transaction has the table to itself already.
LOCKMODE lock_to_look_at(Oid table);

struct Key {
  AttrNumber column;
  RegProcedure equals;
  Datum value;
};

class Scan {
 public:
  // SnapshotSelf sees all committed rows and this transaction's own.
  explicit Scan(const OpenRelation& table, Oid index = InvalidOid, const std::vector<Key>& keys = {},
                Snapshot snapshot = SnapshotSelf);
  ~Scan();
  Scan(const Scan&) = delete;
  HeapTuple next();

 private:
  std::vector<ScanKeyData> keys_;
  SysScanDesc scan_;
};

template <class Form>
Form form(HeapTuple row) {
  return reinterpret_cast<Form>(GETSTRUCT(row));
}

// A copy of a row in a system cache, or null.
template <class Form>
Form cached(int cache, Oid oid) {
  HeapTuple row = PG(SearchSysCacheCopy1(cache, ObjectIdGetDatum(oid)));
  return row == nullptr ? nullptr : form<Form>(row);
}

Oid replica_identity_index(const OpenRelation& table);
core::QualifiedName name_of(Oid relation);
core::QualifiedName function_name(Oid function);
Oid find_relation(const core::QualifiedName& name);  // InvalidOid if there is none
bool is_table(Oid relation);                         // plain or partitioned
std::vector<Oid> with_descendants(Oid table);
std::vector<Oid> ancestors_of(Oid table);    // of a partition, from its parent upwards; other tables have none
std::vector<Oid> with_ancestors(Oid table);  // the table first
std::vector<Oid> with_descendants_and_ancestors(Oid table);

inline ObjectAddress relation_address(Oid relation) { return {RelationRelationId, relation, 0}; }
inline bool is_relation(const ObjectAddress& object) {
  return object.classId == RelationRelationId && object.objectSubId == 0;
}

// From the first call on, `forget` hears of each relation whose definition has changed. It gets InvalidOid if any may
// have, or if a row of one of the system `caches` has.
void on_catalog_change(void (*forget)(Oid relation), std::initializer_list<int> caches = {});

std::string schema_name(Oid schema);
Oid find_schema(const std::string& name);  // InvalidOid if there is none

}  // namespace ddlrepl::pg
