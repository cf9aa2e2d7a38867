// ddlrepl.translated_objects. It is read and written directly, since every statement does that.
#pragma once

#include "babelfish/translate/objects.hpp"
#include "core/event.hpp"
#include "pg/jsonb.hpp"
#include "pg/sql.hpp"
#include "store/extension.hpp"

namespace ddlrepl::translate {

// ddlrepl.translated_objects holds what subscribers were last told of each unit. A statement's translation is the
// difference between that and the catalogs, so every way of changing an object looks the same.
class Ledger {
 public:
  Ledger()
      : table_(store::own_relation("translated_objects"), RowExclusiveLock),
        index_(pg::replica_identity_index(table_)) {}

  // The first rows in the table are those of schemas, which last. The index may begin with many objects that are gone.
  bool is_empty() const { return pg::Scan(table_).next() == nullptr; }

  // Whether an earlier version of ddlrepl, which translates in another way, has filled it.
  bool is_outdated() const { return !has(kEdition) && !is_empty(); }

  void mark_as_current() const { exchange(kEdition, {{.key = "edition", .implicit = true}}); }

  std::set<Unit> units() const {
    std::set<Unit> units;
    for (pg::Scan scan(table_); HeapTuple row = scan.next();)
      units.insert({DatumGetObjectId(table_.field(row, 1).value()), DatumGetObjectId(table_.field(row, 2).value())});
    std::erase_if(units, [](const Unit& unit) { return unit == kEdition || unit.catalog == kPostponed; });
    return units;
  }

  std::set<Unit> routines() const { return routines_under(ProcedureRelationId); }

  // These routines are untranslated only because another session was in the way.
  std::set<Unit> postponed() const { return routines_under(kPostponed); }
  void set_postponed(Oid routine, bool is_postponed) const {
    exchange({kPostponed, routine}, is_postponed ? core::Pieces{{.key = "postponed"}} : core::Pieces());
  }

  core::Pieces pieces_of(const Unit& unit) const {
    pg::Scan scan(table_, index_, keys_of(unit));
    HeapTuple row = scan.next();
    if (row == nullptr) return {};
    return core::decode_pieces(pg::from_jsonb(table_.field(row, 3).value(), core::kMaxNesting));
  }

  bool has(const Unit& unit) const { return pg::Scan(table_, index_, keys_of(unit)).next() != nullptr; }

  // Until the transaction ends, no other one can record the unit.
  void lock(const Unit& unit) const {
    PG(LockDatabaseObject(RelationGetRelid(table_.get()), unit.oid, 0, ExclusiveLock));
  }

  // Records the unit's pieces, and returns those that it had before.
  core::Pieces exchange(const Unit& unit, const core::Pieces& pieces) const {
    core::Pieces before;
    const Datum now = pg::to_jsonb(core::encode_pieces(pieces));
    {
      pg::Scan scan(table_, index_, keys_of(unit));
      if (HeapTuple row = scan.next()) {
        const Datum stored = table_.field(row, 3).value();
        before = core::decode_pieces(pg::from_jsonb(stored, core::kMaxNesting));
        if (!pieces.empty() && DatumGetBool(PG(DirectFunctionCall2(jsonb_eq, stored, now)))) return before;
        table_.remove(row);
      }
    }
    if (!pieces.empty()) table_.insert({ObjectIdGetDatum(unit.catalog), ObjectIdGetDatum(unit.oid), now});
    return before;
  }

 private:
  // This row is no object's. Count it up when objects that have been sent get another translation; see renewal.hpp.
  static constexpr Unit kEdition{InvalidOid, 2};
  static constexpr Oid kPostponed = 1;  // It is no catalog's.

  std::set<Unit> routines_under(Oid catalog) const {
    std::set<Unit> units;
    for (pg::Scan scan(table_, index_, {{1, F_OIDEQ, ObjectIdGetDatum(catalog)}}); HeapTuple row = scan.next();)
      units.insert({ProcedureRelationId, DatumGetObjectId(table_.field(row, 2).value())});
    return units;
  }

  std::vector<pg::Key> keys_of(const Unit& unit) const {
    return {{1, F_OIDEQ, ObjectIdGetDatum(unit.catalog)}, {2, F_OIDEQ, ObjectIdGetDatum(unit.oid)}};
  }

  pg::OpenRelation table_;
  Oid index_;
};

}  // namespace ddlrepl::translate
