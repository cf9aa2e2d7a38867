#include "pg/wal_sender.hpp"

#include "pg/compat.hpp"
#include "pg/hooks.hpp"
#include "pg/internals.hpp"
#include "pg/short_rows.hpp"
#include "pg/stream_repair.hpp"

extern "C" {
#include "libpq/libpq.h"
#include "port/pg_bswap.h"
#include "replication/logicalproto.h"
#include "replication/walsender.h"
#include "storage/lock.h"
}

namespace ddlrepl::pg {
namespace {

// A message of pgoutput's follows a letter, two positions and the time. STREAM ABORT goes on with two IDs.
constexpr std::size_t kKindAt = 25;
constexpr std::size_t kTransactionAt = kKindAt + 1;
constexpr std::size_t kSubtransactionAt = kTransactionAt + sizeof(TransactionId);

constexpr bool kSendsShortRows = compat::kMajor < 15;

const PQcommMethods* plain_sending = nullptr;

TransactionId id_at(const char* message, std::size_t offset) {
  TransactionId id = InvalidTransactionId;
  memcpy(&id, message + offset, sizeof id);
  return pg_ntoh32(id);
}

bool is_from_pgoutput(const char* message, std::size_t length) {
  return length > kKindAt && message[0] == 'w' && MyReplicationSlot != nullptr &&
         strcmp(NameStr(MyReplicationSlot->data.plugin), "pgoutput") == 0;
}

bool tells_of_rolled_back_savepoint(const char* message, std::size_t length) {
  return message[kKindAt] == LOGICAL_REP_MSG_STREAM_ABORT && length >= kSubtransactionAt + sizeof(TransactionId) &&
         id_at(message, kTransactionAt) != id_at(message, kSubtransactionAt);
}

bool comes_before_rows(const char* message) {
  return message[kKindAt] == LOGICAL_REP_MSG_BEGIN || message[kKindAt] == LOGICAL_REP_MSG_STREAM_START;
}

// While a plugin writes, the argument of the error context begins with the context of decoding.
LogicalDecodingContext& context_that_writes(const char* message) {
  auto* const* state =
      error_context_stack == nullptr ? nullptr : static_cast<LogicalDecodingContext**>(error_context_stack->arg);
  require_internals(state != nullptr && (*state)->slot == MyReplicationSlot && (*state)->out->data == message,
                    "the WAL sender's state is not where it is expected");
  return **state;
}

void on_sending(char type, const char* message, std::size_t length) {
  if (type == 'd' && is_from_pgoutput(message, length)) {
    if (tells_of_rolled_back_savepoint(message, length))
      entry([&] { renew_snapshot(context_that_writes(message), id_at(message, kTransactionAt)); });
    if (kSendsShortRows && comes_before_rows(message))
      entry([&] { complete_short_rows(context_that_writes(message)); });
  }
  plain_sending->putmessage_noblock(type, message, length);
}

void start_watching() {
  if (!am_db_walsender || !OidIsValid(MyDatabaseId) || plain_sending != nullptr) return;
  static PQcommMethods watched_sending = *PqCommMethods;
  watched_sending.putmessage_noblock = on_sending;
  plain_sending = std::exchange(PqCommMethods, &watched_sending);
  if (!kSendsShortRows) return;
  LOCKTAG mark;
  SET_LOCKTAG_ADVISORY(mark, MyDatabaseId, 0, 0, kCompletingSenderLock);
  PG(LockAcquire(&mark, AccessShareLock, true, true));
}

}  // namespace

// A library that the postmaster has loaded learns what its process is at the commit with which each session starts.
void watch_wal_sender() {
  entry(start_watching);
  listen(Phase::wal_sender, {.transaction = [](XactEvent event) {
           if (event == XACT_EVENT_PRE_COMMIT) entry(start_watching);
         }});
}

}  // namespace ddlrepl::pg
