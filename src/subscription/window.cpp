#include "subscription/window.hpp"

#include "catalog/extension.hpp"
#include "pg/relations.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"
#include "subscription/following.hpp"

extern "C" {
#include "catalog/indexing.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "utils/inval.h"
}

namespace ddlrepl::subscription {
namespace {

std::map<Oid, char> silenced;  // trigger -> how it was enabled
std::map<Oid, Following> ignored;

void set_enabled(Oid trigger, char enabled) {
  const pg::OpenRelation catalog(TriggerRelationId, RowExclusiveLock);
  pg::Scan scan(catalog, TriggerOidIndexId, {{Anum_pg_trigger_oid, F_OIDEQ, ObjectIdGetDatum(trigger)}}, nullptr);
  HeapTuple found = scan.next();
  if (found == nullptr) return;
  pg::guarded([&] {
    HeapTuple row = heap_copytuple(found);
    pg::form<Form_pg_trigger>(row)->tgenabled = enabled;
    CatalogTupleUpdate(catalog.get(), &row->t_self, row);
    CacheInvalidateRelcacheByRelid(pg::form<Form_pg_trigger>(row)->tgrelid);
    CommandCounterIncrement();
  });
}

void on_transaction(XactEvent event, void*) {
  if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE) pg::entry(close_window);
  if (event == XACT_EVENT_ABORT) {
    silenced.clear();
    ignored.clear();
  }
}

void watch_transactions() {
  static bool watching = false;
  if (!std::exchange(watching, true)) PG(RegisterXactCallback(on_transaction, nullptr));
}

}  // namespace

void silence_triggers(Oid table) {
  watch_transactions();
  std::map<Oid, char> firing;
  for (Oid member : pg::with_descendants(table)) {
    const pg::OpenRelation open(member, AccessShareLock);
    for (int i = 0; open->trigdesc != nullptr && i < open->trigdesc->numtriggers; i++) {
      const Trigger& trigger = open->trigdesc->triggers[i];
      if (trigger.tgenabled == TRIGGER_FIRES_ALWAYS || trigger.tgenabled == TRIGGER_FIRES_ON_REPLICA)
        firing[trigger.tgoid] = trigger.tgenabled;
    }
  }
  for (const auto& [trigger, enabled] : firing) {
    silenced[trigger] = enabled;
    set_enabled(trigger, TRIGGER_DISABLED);
  }
}

void ignore_extension_rows() {
  watch_transactions();
  const Oid subscription = my_subscription().oid;
  for (const std::string& oid :
       pg::query_column("SELECT srrelid FROM pg_subscription_rel JOIN pg_depend ON classid = 'pg_class'::regclass "
                        "AND objid = srrelid AND deptype = 'e' WHERE srsubid = $1::oid AND srsubstate = 'r'",
                        {std::to_string(subscription)})) {
    const Oid table = pg::to_oid(oid);
    if (table == catalog::bridge_table()) continue;
    ignored[table] = following(subscription, table);
    set_following(subscription, table, {});
  }
}

void close_window() {
  if (silenced.empty() && ignored.empty()) return;
  const pg::FreshSnapshot snapshot;
  for (const auto& [trigger, enabled] : std::exchange(silenced, {})) set_enabled(trigger, enabled);
  for (const auto& [table, state] : std::exchange(ignored, {}))
    if (pg::is_table(table)) set_following(my_subscription().oid, table, state);
}

}  // namespace ddlrepl::subscription
