#include "catalog/unchanged_rows.hpp"

#include "pg/relations.hpp"

namespace ddlrepl::catalog {
namespace {

constexpr int kCaches[] = {RELOID, TYPEOID, PROCOID, NAMESPACEOID, AUTHOID};

struct Watch {
  Oid table = InvalidOid;
  std::set<std::pair<int, uint32>> rows{};  // each with its cache and its hash value there
  bool has_changed = false;
  bool is_trusted = false;
};

Watch& watch() {
  static auto* current = new Watch;  // never destroyed: invalidations arrive until the process ends
  return *current;
}

void on_row_change(Datum, int cache, uint32 hash) {
  watch().has_changed |= hash == 0 || watch().rows.contains({cache, hash});
}

void on_table_change(Oid table) { watch().has_changed |= !OidIsValid(table) || table == watch().table; }

}  // namespace

void begin_watch(Oid table) {
  static bool is_listening = false;
  if (!std::exchange(is_listening, true))
    for (int cache : kCaches) PG(CacheRegisterSyscacheCallback(cache, on_row_change, 0));
  pg::on_catalog_change(on_table_change);
  watch() = {.table = table};
}

void watch_object(Oid catalog, Oid object) {
  const int cache = PG(get_object_catcache_oid(catalog));
  if (std::ranges::count(kCaches, cache) > 0)
    watch().rows.emplace(cache, PG(GetSysCacheHashValue1(cache, ObjectIdGetDatum(object))));
  else
    watch().has_changed = true;
}

void trust_watch() { watch().is_trusted = true; }

bool is_watched_unchanged() {
  PG(AcceptInvalidationMessages());
  return watch().is_trusted && !watch().has_changed;
}

}  // namespace ddlrepl::catalog
