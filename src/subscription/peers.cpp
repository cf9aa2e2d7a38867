#include "subscription/peers.hpp"

#include "pg/compat.hpp"
#include "pg/relations.hpp"
#include "store/extension.hpp"

extern "C" {
#include "catalog/pg_subscription_rel.h"
}

namespace ddlrepl::subscription {
namespace {

bool is_registered(Oid subscription, Oid table) {
  return PG(SearchSysCacheExists2(SUBSCRIPTIONRELMAP, ObjectIdGetDatum(table), ObjectIdGetDatum(subscription)));
}

}  // namespace

std::vector<Oid> subscriptions_here() {
  std::vector<Oid> result;
  const pg::OpenRelation catalog(SubscriptionRelationId, AccessShareLock);
  pg::Scan scan(catalog, InvalidOid, {{Anum_pg_subscription_subdbid, F_OIDEQ, ObjectIdGetDatum(MyDatabaseId)}},
                nullptr);
  while (HeapTuple row = scan.next()) result.push_back(pg::form<Form_pg_subscription>(row)->oid);
  return result;
}

void set_subscription_column(Oid subscription, int column, Datum value) {
  const pg::OpenRelation catalog(SubscriptionRelationId, RowExclusiveLock);
  pg::guarded([&] {
    HeapTuple row = SearchSysCacheCopy1(SUBSCRIPTIONOID, ObjectIdGetDatum(subscription));
    if (row == nullptr) return;
    bool null = false;
    row = heap_modify_tuple_by_cols(row, RelationGetDescr(catalog.get()), 1, &column, &value, &null);
    CatalogTupleUpdate(catalog.get(), &row->t_self, row);
    CommandCounterIncrement();
  });
}

void follow_from_peers(Oid table) {
  if (pg::compat::kMajor < 16) return;
  for (Oid subscription : subscriptions_here()) {
    if (!PG(pg::compat::takes_only_local_changes(subscription)) ||
        !is_registered(subscription, store::bridge_table()) || is_registered(subscription, table))
      continue;
    PG(pg::compat::add_subscription_table(subscription, table, SUBREL_STATE_READY, InvalidXLogRecPtr));
    PG(CommandCounterIncrement());
  }
}

}  // namespace ddlrepl::subscription
