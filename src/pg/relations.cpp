#include "pg/relations.hpp"

#include "pg/compat.hpp"
#include "pg/session.hpp"

extern "C" {
#include "access/relation.h"
#include "access/tableam.h"
#include "catalog/partition.h"
}

namespace ddlrepl::pg {

OpenRelation::OpenRelation(Oid relation, LOCKMODE lock) : relation_(PG(relation_open(relation, lock))) {}

OpenRelation::~OpenRelation() {
  if (!unwinding()) relation_close(relation_, NoLock);
}

Field field_of(HeapTuple row, TupleDesc columns, int column) {
  bool null = false;
  const Datum value = PG(heap_getattr(row, column, columns, &null));
  return null ? Field() : value;
}

void OpenRelation::insert(const std::vector<Field>& fields) const {
  guarded([&] {
    const bool push = !ActiveSnapshotSet();  // for TOAST
    if (push) PushActiveSnapshot(GetTransactionSnapshot());
    EState* state = CreateExecutorState();
    MemoryContext before = MemoryContextSwitchTo(state->es_query_cxt);
    TupleTableSlot* row = MakeSingleTupleTableSlot(RelationGetDescr(relation_), &TTSOpsVirtual);
    for (std::size_t i = 0; i < static_cast<std::size_t>(row->tts_tupleDescriptor->natts); i++) {
      row->tts_isnull[i] = i >= fields.size() || !fields[i];
      row->tts_values[i] = row->tts_isnull[i] ? 0 : *fields[i];
    }
    ExecStoreVirtualTuple(row);
    ResultRelInfo* target = makeNode(ResultRelInfo);
    InitResultRelInfo(target, relation_, 0, nullptr, 0);
    ExecOpenIndices(target, false);
    simple_table_tuple_insert(relation_, row);
    compat::index_row(target, row, state);
    ExecCloseIndices(target);
    ExecDropSingleTupleTableSlot(row);
    MemoryContextSwitchTo(before);
    FreeExecutorState(state);
    if (push) PopActiveSnapshot();
  });
}

void OpenRelation::remove(HeapTuple row) const {
  const FreshSnapshot snapshot;  // It also makes this transaction's last row one that can be deleted.
  PG(simple_heap_delete(relation_, &row->t_self));
}

LOCKMODE lock_to_look_at(Oid table) {
  LOCKTAG tag;
  SET_LOCKTAG_RELATION(tag, MyDatabaseId, table);
  return PG(compat::holds_lock(tag, AccessExclusiveLock)) ? NoLock : AccessShareLock;
}

Scan::Scan(const OpenRelation& table, Oid index, const std::vector<Key>& keys, Snapshot snapshot) : keys_(keys.size()) {
  scan_ = guarded([&] {
    for (std::size_t i = 0; i < keys.size(); i++)
      ScanKeyInit(&keys_[i], keys[i].column, BTEqualStrategyNumber, keys[i].equals, keys[i].value);
    return systable_beginscan(table.get(), index, OidIsValid(index), snapshot, static_cast<int>(keys_.size()),
                              keys_.data());
  });
}

Scan::~Scan() {
  if (!unwinding()) systable_endscan(scan_);
}

HeapTuple Scan::next() { return PG(systable_getnext(scan_)); }

Oid replica_identity_index(const OpenRelation& table) { return PG(RelationGetReplicaIndex(table.get())); }

core::QualifiedName name_of(Oid relation) {
  return {str(PG(get_namespace_name(get_rel_namespace(relation)))), str(PG(get_rel_name(relation)))};
}

core::QualifiedName function_name(Oid function) {
  return {schema_name(PG(get_func_namespace(function))), str(PG(get_func_name(function)))};
}

Oid find_relation(const core::QualifiedName& name) {
  if (name.schema.size() >= NAMEDATALEN || name.name.size() >= NAMEDATALEN) return InvalidOid;
  return PG(get_relname_relid(name.name.c_str(), get_namespace_oid(name.schema.c_str(), true)));
}

bool is_table(Oid relation) {
  const char kind = PG(get_rel_relkind(relation));
  return kind == RELKIND_RELATION || kind == RELKIND_PARTITIONED_TABLE;
}

std::vector<Oid> with_descendants(Oid table) {
  // The server's function sets up a hash table first, which most tables can do without.
  const auto* relation = cached<Form_pg_class>(RELOID, table);
  if (relation != nullptr && !relation->relhassubclass) return {table};
  return oids(PG(find_all_inheritors(table, NoLock, nullptr)));
}

std::vector<Oid> ancestors_of(Oid table) {
  return oids(PG(get_rel_relispartition(table) ? get_partition_ancestors(table) : NIL));
}

std::vector<Oid> with_ancestors(Oid table) {
  std::vector<Oid> line = ancestors_of(table);
  line.insert(line.begin(), table);
  return line;
}

std::vector<Oid> with_descendants_and_ancestors(Oid table) {
  std::vector<Oid> family = with_descendants(table);
  for (Oid ancestor : ancestors_of(table)) family.push_back(ancestor);
  return family;
}

void on_catalog_change(void (*forget)(Oid), std::initializer_list<int> caches) {
  using Forget = decltype(forget);
  static auto* registered = new std::set<Forget>;  // never destroyed: this is called until the process ends
  if (!registered->insert(forget).second) return;
  // A process has room for only ten of these callbacks, and the server needs five.
  const auto on_relation = [](Datum, Oid relation) {
    for (Forget listener : *registered) listener(relation);
  };
  const auto on_row = [](Datum listener, int, uint32) { reinterpret_cast<Forget>(listener)(InvalidOid); };
  if (registered->size() == 1) PG(CacheRegisterRelcacheCallback(on_relation, 0));
  for (int cache : caches) PG(CacheRegisterSyscacheCallback(cache, on_row, reinterpret_cast<Datum>(forget)));
}

std::string schema_name(Oid schema) { return OidIsValid(schema) ? str(PG(get_namespace_name(schema))) : ""; }

Oid find_schema(const std::string& name) {
  return name.size() < NAMEDATALEN ? PG(get_namespace_oid(name.c_str(), true)) : InvalidOid;
}

}  // namespace ddlrepl::pg
