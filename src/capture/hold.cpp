#include "capture/hold.hpp"

#include "pg/background.hpp"
#include "store/extension.hpp"

extern "C" {
#include "storage/lock.h"
}

namespace ddlrepl::capture {
namespace {

constexpr long kPollMilliseconds = 5;

LOCKTAG gate() {
  const Oid bridge = store::bridge_table();
  LOCKTAG tag;
  SET_LOCKTAG_OBJECT(tag, MyDatabaseId, bridge, 0, 1);
  return tag;
}

bool someone_waits_for_me() {
  const TransactionId transaction = GetTopTransactionIdIfAny();
  if (!TransactionIdIsValid(transaction)) return false;
  LOCKTAG tag;
  SET_LOCKTAG_TRANSACTION(tag, transaction);
  return PG(LockHasWaiters(&tag, ExclusiveLock, false));
}

}  // namespace

// Creating a slot waits for every transaction that has written. Such a transaction is let through, and so ends up in
// the snapshot; waiting in the lock's queue would be a deadlock that the server cannot see.
void wait_while_held() {
  const LOCKTAG tag = gate();
  while (PG(LockAcquire(&tag, RowExclusiveLock, false, true)) == LOCKACQUIRE_NOT_AVAIL && !someone_waits_for_me())
    pg::sleep(kPollMilliseconds);
}

SQL_FUNCTION(ddlrepl_hold_ddl) {
  if (!PG(superuser() || has_rolreplication(GetUserId())))
    pg::fail({.sqlstate = ERRCODE_INSUFFICIENT_PRIVILEGE,
              .text = "permission denied to call ddlrepl.hold_ddl",
              .hint = "Call it as a superuser or as a role with REPLICATION."});
  const LOCKTAG tag = gate();
  PG(LockAcquire(&tag, ShareLock, false, false));
  PG_RETURN_VOID();
}

}  // namespace ddlrepl::capture
