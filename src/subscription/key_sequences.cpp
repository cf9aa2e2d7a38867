#include "subscription/key_sequences.hpp"

#include "pg/catalog_rows.hpp"
#include "pg/compat.hpp"
#include "pg/compat_rows.hpp"
#include "pg/hooks.hpp"
#include "pg/relations.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"
#include "store/extension.hpp"
#include "store/fence_state.hpp"
#include "pg/compat_settings.hpp"

extern "C" {
#include "access/nbtree.h"
#include "access/table.h"
#include "catalog/pg_sequence.h"
#include "commands/sequence.h"
#include "pgstat.h"
#include "replication/logicalworker.h"
#include "replication/worker_internal.h"
#include "storage/bufmgr.h"
}

namespace ddlrepl::subscription {
namespace {

bool advance_sequences = true;

// A crash makes a sequence skip 32 values. Keys that begin further off than this are taken for another range.
constexpr int kWidestGapInRange = 33;

// A role that may call nextval, but not setval, could move a sequence this far in a moment by itself.
constexpr int kLongestMoveByUsage = 100'000;

// A column that takes its values straight from a sequence, and that comes first in a B-tree index.
struct KeyColumn {
  Oid sequence;
  Oid index;
  AttrNumber column;
  Oid type;
};

// A partition's column is filled by the default or identity of the table that rows are inserted into.
constexpr const char* kKeyColumns = R"(
  SELECT DISTINCT ON (seqrelid, a.attnum) seqrelid, indexrelid, a.attnum, a.atttypid
  FROM pg_index JOIN pg_opclass o ON o.oid = indclass[0] AND opcmethod = 403 AND opcdefault
  JOIN pg_attribute a ON a.attrelid = indrelid AND a.attnum = indkey[0]
  JOIN pg_attribute source ON source.attname = a.attname
    AND source.attrelid = ANY (ARRAY(SELECT pg_partition_ancestors($1::oid)::oid) || $1::oid)
  CROSS JOIN LATERAL (
    SELECT objid FROM pg_depend
    WHERE (classid, refclassid, refobjid, refobjsubid, deptype)
        = ('pg_class'::regclass, 'pg_class'::regclass, source.attrelid, source.attnum, 'i')
    UNION ALL
    SELECT refobjid FROM pg_attrdef d JOIN pg_depend ON classid = 'pg_attrdef'::regclass AND objid = d.oid
    WHERE (adrelid, adnum) = (source.attrelid, source.attnum)
      AND pg_get_expr(adbin, adrelid) = format('nextval(%L::regclass)', refobjid::regclass)) feeding (oid)
  JOIN pg_sequence ON seqrelid = feeding.oid
  WHERE indrelid = $1::oid AND indisvalid AND indpred IS NULL)";

bool is_integer(Oid type) { return type == INT2OID || type == INT4OID || type == INT8OID; }

// This is far quicker than the query, and rules out most tables that have no such column.
bool may_have_key_columns(Oid table) {
  for (Oid member : pg::with_ancestors(table))
    for (const pg::CatalogRow& row : pg::column_rows(member))
      if (const auto* column = row.form<Form_pg_attribute>();
          (column->atthasdef || column->attidentity != '\0') && is_integer(PG(getBaseType(column->atttypid))))
        return true;
  return false;
}

bool known_columns_are_stale = true;

std::vector<KeyColumn> key_columns_of(Oid table) {
  static auto& known =
      *new std::map<Oid, std::vector<KeyColumn>>;  // never destroyed, as the process may exit at any point
  if (std::exchange(known_columns_are_stale, false)) known.clear();
  if (const auto found = known.find(table); found != known.end()) return found->second;
  // Each event adds rows to ddlrepl's own tables, and makes all that is known here stale.
  if (store::is_own_schema(PG(get_rel_namespace(table)))) return {};
  std::vector<KeyColumn> columns;
  if (!may_have_key_columns(table)) return known[table] = columns;
  for (const core::Strings& row : pg::query(kKeyColumns, {std::to_string(table)})) {
    const Oid type = PG(getBaseType(pg::to_oid(row[3])));
    if (is_integer(type) && !store::is_own_schema(PG(get_rel_namespace(pg::to_oid(row[0])))))
      columns.push_back({.sequence = pg::to_oid(row[0]),
                         .index = pg::to_oid(row[1]),
                         .column = static_cast<AttrNumber>(std::stoi(row[2])),
                         .type = type});
  }
  return known[table] = columns;
}

// The server offers no hook for a row that a worker inserts, and a trigger on every table would show in dumps. But its
// statistics keep a list of the tables that the transaction has changed, newest first. Counting no rows for a table
// that workers never change puts that table at the head of the list, from where the others can be reached.
std::vector<Oid> tables_with_new_rows() {
  const pg::OpenRelation untouched(store::own_relation("node"), AccessShareLock);
  PG(pgstat_count_heap_insert(untouched.get(), 0));
  std::vector<Oid> tables;
  if (untouched->pgstat_info == nullptr) return tables;  // track_counts is off
  for (const PgStat_TableXactStatus* entry = untouched->pgstat_info->trans; entry != nullptr; entry = entry->next) {
    const Oid table = pg::compat::counted_table(entry->parent);
    if (entry->tuples_inserted > 0 && table >= FirstNormalObjectId) tables.push_back(table);
  }
  return tables;
}

// The function that compares the column with a bigint.
RegProcedure comparison(const KeyColumn& key, bool at_least) {
  if (key.type == INT8OID) return at_least ? F_INT8GE : F_INT8LE;
  if (key.type == INT4OID) return at_least ? F_INT48GE : F_INT48LE;
  return at_least ? F_INT28GE : F_INT28LE;
}

struct FoundKey {
  int64 value;
  bool has_just_arrived;
};

// Of the column's values from `bound` on, upwards or downwards, the last or else the first. It descends the index once.
std::optional<FoundKey> find_key(Oid table, const KeyColumn& key, int64 bound, bool upwards, bool last) {
  const pg::OpenRelation rows(table, AccessShareLock);
  const pg::OpenRelation index(key.index, AccessShareLock);
  const bool is_descending = (index->rd_indoption[0] & INDOPTION_DESC) != 0;
  ScanKeyData reaches;
  PG(ScanKeyEntryInitialize(&reaches, 0, key.column, upwards ? BTGreaterEqualStrategyNumber : BTLessEqualStrategyNumber,
                            INT8OID, InvalidOid, comparison(key, upwards), Int64GetDatum(bound)));
  SysScanDesc scan = PG(systable_beginscan_ordered(rows.get(), index.get(), SnapshotSelf, 1, &reaches));
  std::optional<FoundKey> found;
  const bool highest = upwards == last;
  if (HeapTuple row =
          PG(systable_getnext_ordered(scan, highest != is_descending ? BackwardScanDirection : ForwardScanDirection))) {
    const Datum datum = rows.field(row, key.column).value_or(0);
    found = {.value = key.type == INT8OID   ? DatumGetInt64(datum)
                      : key.type == INT4OID ? DatumGetInt32(datum)
                                            : DatumGetInt16(datum),
             .has_just_arrived = PG(TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(row->t_data)))};
  }
  PG(systable_endscan_ordered(scan));
  return found;
}

struct SequencePosition {
  int64 last_value;
  bool is_called;
  bool was_drawn;  // nextval has moved it last, and not setval. This misses one call in 33, and all before a crash.
};

SequencePosition position_of(Oid sequence) {
  const pg::OpenRelation relation(sequence, RowExclusiveLock);
  // A sequence is one row on one page, which is changed in place.
  return pg::guarded([&] {
    const Buffer buffer = ReadBuffer(relation.get(), 0);
    LockBuffer(buffer, BUFFER_LOCK_SHARE);
    Page page = BufferGetPage(buffer);
    HeapTupleData stored{};
    stored.t_data = reinterpret_cast<HeapTupleHeader>(PageGetItem(page, PageGetItemId(page, FirstOffsetNumber)));
    const auto* row = pg::form<Form_pg_sequence_data>(&stored);
    const SequencePosition position{
        .last_value = row->last_value, .is_called = row->is_called, .was_drawn = row->log_cnt > 0};
    UnlockReleaseBuffer(buffer);
    return position;
  });
}

// Whether this node hands out keys of its own from the sequence, and the publisher's lie in a range further on. Keys
// that lay there before this transaction show that the sequence has been left alone before.
bool is_own_range(Oid table, const KeyColumn& key, const SequencePosition& position, int64 increment) {
  if (!position.is_called || store::is_fenced()) return false;
  const std::optional<FoundKey> next = find_key(table, key, position.last_value + increment, increment > 0, false);
  if (!next || (static_cast<__int128>(next->value) - position.last_value) / increment <= kWidestGapInRange)
    return false;
  static auto& seen_as_own = *new std::set<Oid>;
  if (position.was_drawn || !next->has_just_arrived) seen_as_own.insert(key.sequence);
  return seen_as_own.contains(key.sequence);
}

// Whoever may insert into the table chooses the keys, so its owner's privileges on the sequence set the limit.
bool owner_may_move(Oid table, Oid sequence, __int128 steps) {
  const Oid owner = pg::cached<Form_pg_class>(RELOID, table)->relowner;
  const AclMode enough = steps > kLongestMoveByUsage ? ACL_UPDATE : ACL_UPDATE | ACL_USAGE;
  return PG(pg_class_aclcheck(sequence, owner, enough)) == ACLCHECK_OK;
}

// A value outside the sequence's range, or between its steps, belongs to another node that writes to the table.
void advance(Oid table, const KeyColumn& key) {
  if (!PG(ConditionalLockRelationOid(key.sequence, RowExclusiveLock))) return;  // The next row will make up for it.
  const auto* options = pg::cached<Form_pg_sequence>(SEQRELID, key.sequence);
  if (options == nullptr || options->seqcycle || !PG(SearchSysCacheExists1(RELOID, ObjectIdGetDatum(key.index))))
    return;
  const int64 increment = options->seqincrement;
  const std::optional<FoundKey> last = find_key(table, key, position_of(key.sequence).last_value, increment > 0, true);
  if (!last || last->value < options->seqmin || last->value > options->seqmax) return;
  const SequencePosition position = position_of(key.sequence);  // Another session may have moved it meanwhile.
  const __int128 distance = static_cast<__int128>(last->value) - position.last_value;
  const __int128 steps = distance / increment;
  if (distance % increment != 0 || steps < (position.is_called ? 1 : 0)) return;
  if (steps > kWidestGapInRange && is_own_range(table, key, position, increment)) return;
  if (!owner_may_move(table, key.sequence, steps)) return;
  const pg::Role superuser(BOOTSTRAP_SUPERUSERID);
  const pg::Swap<bool> writable(XactReadOnly, false);
  PG(DirectFunctionCall2(setval_oid, ObjectIdGetDatum(key.sequence), Int64GetDatum(last->value)));
}

// With origin = none the nodes are peers, and each keeps its own sequences.
void advance_all() {
  if (!store::installed() || PG(pg::compat::takes_only_local_changes(MyLogicalRepWorker->subid))) return;
  PG(CommandCounterIncrement());
  for (Oid table : tables_with_new_rows())
    for (const KeyColumn& key : key_columns_of(table)) advance(table, key);
}

void on_transaction(XactEvent event) {
  if ((event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE) && IsLogicalWorker() && advance_sequences &&
      TransactionIdIsValid(GetTopTransactionIdIfAny()))
    pg::entry(advance_all);
}

}  // namespace

void advance_key_sequences_at_commit() {
  pg::compat::define_setting(DefineCustomBoolVariable, "ddlrepl.advance_sequences",
                             "Keeps a subscriber's sequences at the highest key that has arrived.", nullptr,
                             &advance_sequences, true, PGC_SUSET, 0, nullptr, nullptr, nullptr);
  CacheRegisterRelcacheCallback([](Datum, Oid) { known_columns_are_stale = true; }, 0);
  pg::listen(pg::Phase::key_sequences, {.transaction = on_transaction});
}

}  // namespace ddlrepl::subscription
