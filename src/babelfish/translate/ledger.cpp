#include "babelfish/translate/ledger.hpp"

#include "catalog/own_tables.hpp"
#include "core/event.hpp"
#include "pg/jsonb.hpp"
#include "pg/sql.hpp"

extern "C" {
#include "access/heapam.h"
#include "catalog/pg_collation.h"
#include "mb/pg_wchar.h"
#include "storage/lmgr.h"
}

namespace ddlrepl::translate {
namespace {

// The identity is part of an index's key. Only that of a routine with many parameters can be longer.
constexpr int kLongestIdentity = 2000;

Oid require_table(const char* name) {
  const Oid table = catalog::own_table_if_any(name);
  if (!OidIsValid(table))
    pg::fail({.sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
              .text = "this database's version of the extension \"ddlrepl\" cannot take translated T-SQL",
              .hint = "Run ALTER EXTENSION ddlrepl UPDATE."});
  return table;
}

void remove(const pg::OpenRelation& table, HeapTuple row) {
  const pg::FreshSnapshot snapshot;  // It also makes this transaction's last row one that can be deleted.
  PG(simple_heap_delete(table.get(), &row->t_self));
}

Datum identity_of(const core::Untranslated& object) {
  const std::string& identity = object.identity;
  const int length = pg_mbcliplen(identity.data(), static_cast<int>(identity.size()), kLongestIdentity);
  return pg::to_text(identity.substr(0, length));
}

}  // namespace

Ledger::Ledger()
    : table_(require_table("translated_objects"), RowExclusiveLock), index_(pg::replica_identity_index(table_)) {}

std::vector<pg::Key> Ledger::keys_of(const Unit& unit) const {
  return {{1, F_OIDEQ, ObjectIdGetDatum(unit.catalog)}, {2, F_OIDEQ, ObjectIdGetDatum(unit.oid)}};
}

// The first rows in the table are those of schemas, which last. The index may begin with many objects that are gone.
bool Ledger::is_empty() const { return pg::Scan(table_).next() == nullptr; }

bool Ledger::has(const Unit& unit) const { return pg::Scan(table_, index_, keys_of(unit)).next() != nullptr; }

std::set<Unit> Ledger::units() const {
  std::set<Unit> units;
  for (pg::Scan scan(table_); HeapTuple row = scan.next();)
    units.insert({DatumGetObjectId(table_.field(row, 1).value()), DatumGetObjectId(table_.field(row, 2).value())});
  return units;
}

void Ledger::lock(const Unit& unit) const {
  PG(LockDatabaseObject(RelationGetRelid(table_.get()), unit.oid, 0, ExclusiveLock));
}

core::Pieces Ledger::exchange(const Unit& unit, const core::Pieces& pieces) const {
  core::Pieces before;
  const Datum now = pg::to_jsonb(core::encode_pieces(pieces));
  {
    pg::Scan scan(table_, index_, keys_of(unit));
    if (HeapTuple row = scan.next()) {
      const Datum stored = table_.field(row, 3).value();
      before = core::decode_pieces(pg::from_jsonb(stored, core::kMaxNesting));
      if (!pieces.empty() && DatumGetBool(PG(DirectFunctionCall2(jsonb_eq, stored, now)))) return before;
      remove(table_, row);
    }
  }
  if (!pieces.empty()) table_.insert({ObjectIdGetDatum(unit.catalog), ObjectIdGetDatum(unit.oid), now});
  return before;
}

void record_untranslated(const core::Translation& translation) {
  if (translation.unlisted.empty() && translation.listed.empty()) return;
  const pg::OpenRelation table(require_table("untranslated"), RowExclusiveLock);
  const auto unlist = [&](const core::Untranslated& object) {
    pg::Scan scan(table, pg::replica_identity_index(table),
                  {{1, F_TEXTEQ, pg::to_text(object.kind)}, {2, F_TEXTEQ, identity_of(object)}});
    if (HeapTuple row = scan.next()) remove(table, row);
  };
  for (const core::Untranslated& object : translation.unlisted) unlist(object);
  for (const core::Untranslated& object : translation.listed) {
    unlist(object);
    table.insert(
        {pg::to_text(object.kind), identity_of(object), pg::to_text(object.reason), pg::to_text(object.source)});
  }
}

}  // namespace ddlrepl::translate
