#include "subscription/publisher.hpp"

#include "core/fingerprint.hpp"

extern "C" {
#include "replication/slot.h"
#include "utils/tuplestore.h"
}

namespace ddlrepl::subscription {

Publisher::Publisher(const Subscription& subscription) {
  char* error = nullptr;
  connection_ = PG(pg::compat::connect_publisher(&subscription, &error));
  error_ = pg::str(error);
}

Publisher::~Publisher() {
  if (connected() && !is_borrowed_) walrcv_disconnect(connection_);
}

WalReceiverConn* Publisher::connection() const {
  if (!connected())
    pg::fail({.sqlstate = ERRCODE_CONNECTION_FAILURE, .text = "could not connect to the publisher: " + error_});
  return connection_;
}

pg::Rows Publisher::query(const std::string& sql, int columns) const {
  WalReceiverConn* open = connection();
  const std::vector<Oid> types(columns, TEXTOID);
  WalRcvExecResult* result = PG(walrcv_exec(open, sql.c_str(), columns, types.data()));
  if (result->status != WALRCV_OK_TUPLES)
    pg::fail(
        {.sqlstate = ERRCODE_CONNECTION_FAILURE, .text = "could not query the publisher: " + pg::str(result->err)});
  pg::Rows rows;
  TupleTableSlot* row = PG(MakeSingleTupleTableSlot(result->tupledesc, &TTSOpsMinimalTuple));
  while (PG(tuplestore_gettupleslot(result->tuplestore, true, false, row))) {
    PG(slot_getallattrs(row));
    rows.emplace_back();
    for (int i = 0; i < columns; i++) rows.back().push_back(row->tts_isnull[i] ? "" : pg::text_of(row->tts_values[i]));
  }
  PG(ExecDropSingleTupleTableSlot(row));
  PG(walrcv_clear_result(result));
  return rows;
}

void Publisher::drop_slot(const std::string& name) const {
  WalReceiverConn* open = connection();
  PG(ReplicationSlotDropAtPubNode(open, pstrdup(name.c_str()), true));
}

// Only a superuser can have made a function in C.
bool Publisher::has_function(const std::string& name) const {
  return !query("SELECT proname::text FROM pg_catalog.pg_proc WHERE probin = '$libdir/ddlrepl' AND proname = " +
                    pg::literal(name),
                1)
              .empty();
}

std::string Publisher::fingerprint() const { return query(core::kFingerprintQuery, 1).at(0).at(0); }

LazyPublisher connect_when_asked(Oid subscription) {
  return [subscription, publisher = std::make_shared<std::optional<Publisher>>()]() -> const Publisher& {
    return publisher->has_value() ? publisher->value() : publisher->emplace(*PG(GetSubscription(subscription, false)));
  };
}

std::string copy_slot_name(Oid subscription, Oid table) {
  char name[NAMEDATALEN];
  PG(ReplicationSlotNameForTablesync(subscription, table, name, sizeof name));
  return name;
}

// Null if the publisher cannot be reached.
SQL_FUNCTION(ddlrepl_publisher_of) {
  const Publisher publisher(*PG(GetSubscription(get_subscription_oid(NameStr(*PG_GETARG_NAME(0)), false), false)));
  if (!publisher.connected()) PG_RETURN_NULL();
  return pg::to_text(publisher.fingerprint());
}

}  // namespace ddlrepl::subscription
