#include "store/fence_state.hpp"

#include "pg/relations.hpp"
#include "pg/sql.hpp"
#include "store/extension.hpp"

namespace ddlrepl::store {
namespace {

constexpr int kReasonColumn = 3;

enum class FenceState { unknown, not_installed, open, fenced };

FenceState known_state = FenceState::unknown;
Oid state_table = InvalidOid;

void on_relation_change(Oid relation) {
  if (!OidIsValid(relation) || !OidIsValid(state_table) || relation == state_table) known_state = FenceState::unknown;
}

// The fence holds whatever the extension's version, for as long as this table is there.
Oid find_table() { return installed() ? pg::find_relation({kSchema, "fence_state"}) : InvalidOid; }

FenceState fence_state() {
  if (known_state != FenceState::unknown) return known_state;
  pg::on_catalog_change(on_relation_change);
  state_table = find_table();
  if (OidIsValid(state_table)) {
    // Once it is locked, the table is known either to stay or to have been dropped.
    PG(LockRelationOid(state_table, AccessShareLock));
    const Oid locked = state_table;
    if (!PG(SearchSysCacheExists1(RELOID, ObjectIdGetDatum(locked)))) state_table = InvalidOid;
    if (OidIsValid(state_table)) known_state = fence_reason() ? FenceState::fenced : FenceState::open;
    PG(UnlockRelationOid(locked, AccessShareLock));
  }
  if (OidIsValid(state_table)) return known_state;
  if (!creating_extension) known_state = FenceState::not_installed;
  return FenceState::not_installed;
}

}  // namespace

std::optional<std::string> fence_reason() {
  std::optional<std::string> reason;
  {
    const pg::OpenRelation table(state_table, AccessShareLock);
    pg::Scan scan(table);
    if (HeapTuple row = scan.next()) {
      const pg::Field field = table.field(row, kReasonColumn);
      reason = field ? pg::text_of(*field) : "";
    }
  }
  PG(UnlockRelationOid(state_table,
                       AccessShareLock));  // The application's transaction must not hold up DROP EXTENSION.
  return reason;
}

bool can_be_fenced() { return fence_state() != FenceState::not_installed; }

bool is_fenced() { return fence_state() == FenceState::fenced; }

bool is_seen_fenced() {
  if (!installed()) return false;
  const Oid table = known_state == FenceState::unknown ? find_table() : InvalidOid;
  if (!OidIsValid(table)) return is_fenced();
  if (!PG(ConditionalLockRelationOid(table, AccessShareLock))) return false;
  const bool fenced = is_fenced();
  PG(UnlockRelationOid(table, AccessShareLock));
  return fenced;
}

bool is_known_unfenced() { return known_state == FenceState::open || known_state == FenceState::not_installed; }

}  // namespace ddlrepl::store
