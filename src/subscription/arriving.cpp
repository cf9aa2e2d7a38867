#include "subscription/arriving.hpp"

#include "pg/hooks.hpp"
#include "pg/relations.hpp"
#include "pg/session.hpp"
#include "pg/triggers.hpp"
#include "store/extension.hpp"
#include "subscription/window.hpp"

extern "C" {
#include "commands/trigger.h"
}

namespace ddlrepl::subscription {
namespace {

// By trigger. The window owns the handlers.
std::map<Oid, std::weak_ptr<RowHandler>> handlers;

}  // namespace

void handle_arriving_rows(Oid table, RowHandler handler) {
  const Oid schema = pg::find_schema(store::kSchema);
  const Oid function = PG(GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum("receive_row"),
                                          PointerGetDatum(buildoidvector(nullptr, 0)), ObjectIdGetDatum(schema)));
  const pg::OwnWork unobserved;
  const pg::FreshSnapshot snapshot;
  const Oid trigger = pg::guarded([&] {
    CreateTrigStmt* statement = makeNode(CreateTrigStmt);
    statement->trigname = pstrdup("ddlrepl");
    statement->row = true;
    statement->timing = TRIGGER_TYPE_BEFORE;
    statement->events = TRIGGER_TYPE_INSERT;
    const ObjectAddress created =
        CreateTriggerFiringOn(statement, "", table, InvalidOid, InvalidOid, InvalidOid, function, InvalidOid, nullptr,
                              true, false, TRIGGER_FIRES_ALWAYS);
    CommandCounterIncrement();
    return created.objectId;
  });
  const auto owned = std::make_shared<RowHandler>(std::move(handler));
  handlers[trigger] = owned;
  when_window_closes([owned, trigger] {
    const pg::OwnWork still_unobserved;
    const ObjectAddress address{TriggerRelationId, trigger, 0};
    // An override may have dropped the table.
    if (pg::trigger_row(trigger) != nullptr) PG(performDeletion(&address, DROP_RESTRICT, PERFORM_DELETION_INTERNAL));
    handlers.erase(trigger);
  });
}

SQL_FUNCTION(ddlrepl_receive_row) {
  const auto* call = CALLED_AS_TRIGGER(fcinfo) ? reinterpret_cast<TriggerData*>(fcinfo->context) : nullptr;
  const auto found = call == nullptr ? handlers.end() : handlers.find(call->tg_trigger->tgoid);
  const std::shared_ptr<RowHandler> handler = found == handlers.end() ? nullptr : found->second.lock();
  if (handler == nullptr)
    pg::fail({.sqlstate = ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED,
              .text = "ddlrepl.receive_row is only for triggers that ddlrepl creates"});
  return PointerGetDatum((*handler)(call->tg_trigtuple, call->tg_trigslot));
}

}  // namespace ddlrepl::subscription
