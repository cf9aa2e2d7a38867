// Enforcing the fence. Raising and lifting it is in functions.cpp.
#include "fence/fence.hpp"

#include "dialect/dialect.hpp"
#include "fence/excuses.hpp"
#include "fence/temporary.hpp"
#include "pg/hooks.hpp"
#include "pg/relations.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"
#include "statements/operations.hpp"
#include "store/extension.hpp"
#include "store/fence_state.hpp"

extern "C" {
#include "access/parallel.h"
#include "access/xlog.h"
#include "commands/dbcommands.h"
#include "replication/logicalworker.h"
#include "storage/ipc.h"
#include "utils/resowner.h"
}

namespace ddlrepl::fence {
namespace {

bool bypassed = false;
bool updating_ddlrepl = false;
bool admitted = false;  // This transaction holds the writers' lock, and found the database open.

bool in_temporary_statement = false;  // Its subcommands are about the same temporary table.

bool fence_applies_from_start() {
  const bool runs_user_sql =
      MyBackendType == B_BACKEND || MyBackendType == B_WAL_SENDER || MyBackendType == B_BG_WORKER;
  return runs_user_sql && !bypassed && !updating_ddlrepl && !IsLogicalWorker() && !IsParallelWorker() &&
         !proc_exit_inprogress && OidIsValid(MyDatabaseId) && IsTransactionState() && !pg::OwnWork::active();
}

bool fence_applies() { return IsNormalProcessingMode() && fence_applies_from_start(); }

[[noreturn]] void refuse(const std::string& command) {
  const std::string reason = store::fence_reason().value_or("");
  pg::fail({.sqlstate = ERRCODE_READ_ONLY_SQL_TRANSACTION,
            .text = "cannot execute " + command + " because database " +
                    pg::quoted(PG(get_database_name(MyDatabaseId))) + " is fenced",
            .hint = "Connect to the primary.  A superuser can lift the fence with ddlrepl.unfence().",
            .detail = reason.empty() ? "It takes only replicated writes." : reason});
}

// Returns whether the transaction may write. It then holds the lock until it ends, whatever becomes of its savepoints.
bool admit() {
  if (admitted) return !store::is_fenced();  // It may have raised the fence itself.
  PG(AcceptInvalidationMessages());
  if (!store::can_be_fenced()) return true;
  admit_transaction();
  PG(AcceptInvalidationMessages());
  if (!store::is_fenced()) return true;
  admitted = false;
  const LOCKTAG tag = fence_lock();
  const pg::Swap<ResourceOwner> owner(CurrentResourceOwner, TopTransactionResourceOwner);
  PG(LockRelease(&tag, RowExclusiveLock, false));
  return false;
}

// Returns true if the database is fenced, and the statement may run because it touches only temporary tables.
bool begin_write(auto* statement) {
  return pg::entry([&] {
    if (admit()) return false;
    if (!is_temporary_work(statement)) refuse(PG(CreateCommandName(reinterpret_cast<Node*>(statement))));
    return true;
  });
}

enum class Effect { none, upkeep, update_of_ddlrepl, temporary, write };

Effect write_if(bool condition) { return condition ? Effect::write : Effect::none; }

// EXPLAIN ANALYZE of any other write is seen when its executor starts.
bool creates_table(Node* explain) { return statements::unwrap_explain(explain) != explain; }

// Upkeep changes catalogs, but nothing that a subscriber would have to be sent.
Effect effect_of(Node* statement) {
  switch (nodeTag(statement)) {
    case T_CallStmt:
      return write_if(pg::entry([&] { return dialect::current().writes(statement) == dialect::Writes::data; }));
    case T_CheckPointStmt:
    case T_ClosePortalStmt:
    case T_ConstraintsSetStmt:
    case T_DeallocateStmt:
    case T_DeclareCursorStmt:
    case T_DoStmt:
    case T_ExecuteStmt:
    case T_FetchStmt:
    case T_LoadStmt:
    case T_PrepareStmt:
    case T_UnlistenStmt:
    case T_VariableSetStmt:
    case T_VariableShowStmt:
      return Effect::none;
    case T_AlterSubscriptionStmt:
    case T_AlterSystemStmt:
    case T_CreateSubscriptionStmt:
    case T_DiscardStmt:
    case T_DropSubscriptionStmt:
    case T_VacuumStmt:
      return Effect::upkeep;
    case T_CopyStmt:
      return write_if(AS(CopyStmt, statement)->is_from);
    case T_ExplainStmt:
      return write_if(pg::entry([&] { return creates_table(statement); }));
    case T_LockStmt:
      return write_if(AS(LockStmt, statement)->mode > RowExclusiveLock);
    case T_TransactionStmt:
      return write_if(AS(TransactionStmt, statement)->kind == TRANS_STMT_PREPARE);
    case T_AlterExtensionStmt:
      return strcmp(AS(AlterExtensionStmt, statement)->extname, "ddlrepl") == 0 ? Effect::update_of_ddlrepl
                                                                                : Effect::write;
    default:
      return Effect::write;
  }
}

// The update script's own statements would be refused one by one.
void run_excused(const pg::Utility& utility, Effect effect) {
  begin_excuse();
  updating_ddlrepl = effect == Effect::update_of_ddlrepl;
  const bool was_in_temporary = std::exchange(in_temporary_statement, effect == Effect::temporary);
  PG_TRY();
  { utility.run(); }
  PG_CATCH();
  {
    updating_ddlrepl = false;
    in_temporary_statement = was_in_temporary;
    // T-SQL goes on after most errors.
    end_excuse(effect == Effect::temporary ? Ending::failed_but_excused : Ending::failed);
    PG_RE_THROW();
  }
  PG_END_TRY();
  updating_ddlrepl = false;
  in_temporary_statement = was_in_temporary;
  end_excuse(Ending::succeeded);
}

void on_utility(const pg::Utility& utility) {
  end_open_excuse();
  const Effect effect = fence_applies() ? effect_of(utility.planned->utilityStmt) : Effect::none;
  if (effect == Effect::upkeep || effect == Effect::update_of_ddlrepl) return run_excused(utility, effect);
  if (in_temporary_statement && utility.context == PROCESS_UTILITY_SUBCOMMAND) return utility.run();
  if (effect == Effect::write && begin_write(utility.planned->utilityStmt))
    return run_excused(utility, Effect::temporary);

  // A statement such as CREATE INDEX CONCURRENTLY runs in several transactions, so the session holds the lock for it.
  // An error there aborts the whole transaction, which releases the session's locks too.
  const bool may_commit = effect == Effect::write && admitted && utility.context == PROCESS_UTILITY_TOPLEVEL &&
                          !IsTransactionBlock() && !IsSubTransaction();
  const LOCKTAG tag = fence_lock();
  if (may_commit) LockAcquire(&tag, RowExclusiveLock, true, false);
  utility.run();
  end_open_excuse();
  if (may_commit) {
    pg::entry(admit);
    LockRelease(&tag, RowExclusiveLock, true);
  }
}

void on_executor_start(PlannedStmt* plan) {
  const bool writes = plan->commandType != CMD_SELECT || plan->hasModifyingCTE || plan->rowMarks != NIL;
  end_open_excuse();
  note_query_start(writes && fence_applies() && begin_write(plan));
}

bool is_writing_function(Oid function) {
  // The names that the server's headers give to pg_logical_emit_message differ between versions, but its OIDs do not.
  constexpr Oid kEmitTextMessage = 3577;
  constexpr Oid kEmitBinaryMessage = 3578;
  switch (function) {
    case F_NEXTVAL:
    case F_SETVAL_REGCLASS_INT8:
    case F_SETVAL_REGCLASS_INT8_BOOL:
    case F_LO_CREAT:
    case F_LO_CREATE:
    case F_LO_FROM_BYTEA:
    case F_LO_IMPORT_TEXT:
    case F_LO_IMPORT_TEXT_OID:
    case F_LO_PUT:
    case F_LO_TRUNCATE:
    case F_LO_TRUNCATE64:
    case F_LO_UNLINK:
    case F_LOWRITE:
    case F_PG_NOTIFY:
    case kEmitTextMessage:
    case kEmitBinaryMessage:
      return true;
    default:
      return false;
  }
}

// The server announces each function that a query is about to use, and each that a client calls by the fast path.
void on_object_access(ObjectAccessType access, const ObjectAddress& object) {
  // Every statement that drops something else has been refused. T-SQL drops temporary tables when their batch ends.
  if (access != OAT_DROP)
    end_open_excuse();
  else if (!admitted && fence_applies() && pg::entry(dialect::current().reads_use_temporary_tables))
    begin_open_excuse();
  if (access == OAT_FUNCTION_EXECUTE && is_writing_function(object.objectId) && fence_applies()) {
    pg::entry([&] {
      if (!admit()) refuse(pg::str(PG(get_func_name(object.objectId))) + "()");
    });
  }
}

// ddlrepl's own functions, such as skip and prune, are needed on a fenced subscriber. Its triggers fire for anyone.
bool is_upkeep_function(Oid function) {
  if (store::is_known_unfenced() || !fence_applies()) return false;
  return pg::entry([&] {
    const auto* row = pg::cached<Form_pg_proc>(PROCOID, function);
    return row != nullptr && row->provolatile == PROVOLATILE_VOLATILE && row->prorettype != TRIGGEROID &&
           row->prorettype != EVENT_TRIGGEROID && store::is_own_schema(row->pronamespace) && store::is_fenced();
  });
}

// The server calls this for every function that is SECURITY DEFINER or has settings, too.
void on_call(FmgrHookEventType event, FmgrInfo* function) {
  static const FmgrInfo* running = nullptr;
  if (event == FHET_START && running == nullptr && is_upkeep_function(function->fn_oid)) {
    begin_excuse();
    running = function;
  } else if (event != FHET_START && running == function) {
    running = nullptr;
    end_excuse(event == FHET_END ? Ending::succeeded : Ending::failed);
  }
}

// Catches what has written past the hooks: a function in C, Babelfish's bulk copy, or a transaction that began before
// the library was loaded.
void on_transaction_event(XactEvent event) {
  if (event != XACT_EVENT_PRE_COMMIT && event != XACT_EVENT_PRE_PREPARE) {
    admitted = false;
    forget_excuses();
  } else if (!admitted && TransactionIdIsValid(GetTopTransactionIdIfAny()) && fence_applies() &&
             has_unexcused_write()) {
    pg::entry([] {
      if (!admit()) refuse("COMMIT of a write");
    });
  }
}

}  // namespace

void install_fence() {
  pg::listen(pg::Phase::fence, {.utility = on_utility,
                                .executor_start = on_executor_start,
                                .executor_end = note_query_end,
                                .object_access = on_object_access,
                                .wants_call = is_upkeep_function,
                                .call = on_call,
                                .transaction = on_transaction_event,
                                .subtransaction_abort = note_subtransaction_abort});
}

bool fence_holds_for_session() { return fence_applies_from_start() && store::is_seen_fenced(); }

void require_open_at_once(const std::string& command) {
  if (!fence_applies()) return;
  const LOCKTAG tag = fence_lock();
  const bool is_free = PG(LockAcquire(&tag, RowExclusiveLock, false, true)) != LOCKACQUIRE_NOT_AVAIL;
  const bool is_open = is_free && admit();
  if (is_free) PG(LockRelease(&tag, RowExclusiveLock, false));
  if (!is_open && store::can_be_fenced()) refuse(command);
}

void admit_transaction() {
  const LOCKTAG tag = fence_lock();
  const pg::Swap<ResourceOwner> owner(CurrentResourceOwner, TopTransactionResourceOwner);
  PG(LockAcquire(&tag, RowExclusiveLock, false, false));
  admitted = true;
}

void bypass_fence() { bypassed = true; }

// Only locks on relations have a fast path that avoids the shared lock table. No relation has this OID, so that no
// REINDEX or VACUUM FULL ever conflicts with the writers.
LOCKTAG fence_lock() {
  constexpr Oid kNoRelation = 1;
  LOCKTAG tag;
  SET_LOCKTAG_RELATION(tag, MyDatabaseId, kNoRelation);
  return tag;
}

}  // namespace ddlrepl::fence
