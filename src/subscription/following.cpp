#include "subscription/following.hpp"

#include "pg/relations.hpp"
#include "rows/storage.hpp"

extern "C" {
#include "replication/origin.h"
#include "replication/worker_internal.h"
}

namespace ddlrepl::subscription {

Following following(Oid subscription, Oid table) {
  Following result;
  result.state = PG(GetSubscriptionRelState(subscription, table, &result.position));
  return result;
}

void set_following(Oid subscription, Oid table, const Following& wanted) {
  const bool registered = following(subscription, table).registered();
  pg::guarded([&] {
    if (!wanted.registered()) {
      RemoveSubscriptionRel(subscription, table);
      CacheInvalidateRelcacheByRelid(table);  // so that the subscribers of this node look again too
    } else if (registered) {
      pg::compat::set_subscription_table(subscription, table, wanted.state, wanted.position);
    } else {
      pg::compat::add_subscription_table(subscription, table, wanted.state, wanted.position);
    }
    CommandCounterIncrement();
  });
}

std::map<Oid, Following> followed_tables(Oid subscription, bool only_unready) {
  std::map<Oid, Following> tables;
  for (const auto* table :
       pg::items<SubscriptionRelState>(PG(pg::compat::subscription_tables(subscription, only_unready))))
    tables[table->relid] = {table->state, table->lsn};
  return tables;
}

std::vector<Oid> other_followers(Oid subscription, Oid table) {
  std::vector<Oid> others;
  const pg::OpenRelation catalog(SubscriptionRelRelationId, AccessShareLock);
  pg::Scan scan(catalog, SubscriptionRelSrrelidSrsubidIndexId,
                {{Anum_pg_subscription_rel_srrelid, F_OIDEQ, ObjectIdGetDatum(table)}}, nullptr);
  while (HeapTuple row = scan.next()) {
    const Oid other = pg::form<Form_pg_subscription_rel>(row)->srsubid;
    if (other != subscription && following(other, table).active()) others.push_back(other);
  }
  return others;
}

void empty_only(const Subscription& subscription, Oid table) {
  const std::string name = pg::quoted(pg::name_of(table).text());
  if (const auto others = other_followers(subscription.oid, table); !others.empty())
    pg::fail({.sqlstate = ERRCODE_OBJECT_IN_USE,
              .text = "cannot replace the rows of table " + name,
              .hint = "Take the table out of the other subscription, and copy its rows again afterwards.",
              .detail = "The publisher sends all of its rows again, but subscription " +
                        pg::quoted(subscription_name(others[0])) + " writes to the table too."});
  if (PG(pg_class_aclcheck(table, subscription.owner, ACL_TRUNCATE)) != ACLCHECK_OK)
    pg::fail({.sqlstate = ERRCODE_INSUFFICIENT_PRIVILEGE,
              .text = "permission denied to replace the rows of table " + name,
              .hint = "Grant TRUNCATE on it to the subscription's owner."});
  if (pg::is_table(table)) rows::empty_table(table);
}

void empty_for(const Subscription& subscription, Oid table) {
  for (Oid member : rows::with_partitions(table)) empty_only(subscription, member);
}

XLogRecPtr progress_of(Oid subscription) {
  const std::string name = "pg_" + std::to_string(subscription);
  const RepOriginId origin = PG(replorigin_by_name(name.c_str(), true));
  return origin == InvalidRepOriginId ? InvalidXLogRecPtr : PG(replorigin_get_progress(origin, false));
}

std::string subscription_name(Oid subscription) { return pg::str(PG(get_subscription_name(subscription, true))); }

core::Strings publications_of(const Subscription& subscription) {
  core::Strings names;
  for (Node* name : pg::items<Node>(subscription.publications)) names.emplace_back(strVal(name));
  return names;
}

const Subscription& my_subscription() { return *MySubscription; }

}  // namespace ddlrepl::subscription
