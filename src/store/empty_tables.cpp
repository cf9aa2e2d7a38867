#include "store/empty_tables.hpp"

namespace ddlrepl::store {
namespace {

std::set<Oid>& known_empty() {
  static auto* tables = new std::set<Oid>;  // never destroyed: invalidations arrive until the process ends
  return *tables;
}

void forget(Oid table) { OidIsValid(table) ? void(known_empty().erase(table)) : known_empty().clear(); }

}  // namespace

bool is_empty(const pg::OpenRelation& table) {
  pg::on_catalog_change(forget);
  PG(AcceptInvalidationMessages());
  const Oid oid = RelationGetRelid(table.get());
  if (known_empty().contains(oid)) return true;
  // Rows that this transaction has deleted may come back, but its rollback invalidates the table again.
  if (pg::Scan(table).next() != nullptr) return false;
  known_empty().insert(oid);
  return true;
}

}  // namespace ddlrepl::store
