#include "pg/stream_repair.hpp"

#include "pg/compat_decoding.hpp"
#include "pg/hooks.hpp"
#include "pg/internals.hpp"
#include "pg/session.hpp"

extern "C" {
#include "libpq/libpq.h"
#include "port/pg_bswap.h"
#include "replication/logicalproto.h"
#include "replication/walsender.h"
}

namespace ddlrepl::pg {
namespace {

// A message of pgoutput's follows a letter, two positions and the time. STREAM ABORT goes on with two IDs.
constexpr std::size_t kKindAt = 25;
constexpr std::size_t kTransactionAt = kKindAt + 1;
constexpr std::size_t kSubtransactionAt = kTransactionAt + sizeof(TransactionId);

const PQcommMethods* plain_sending = nullptr;

TransactionId id_at(const char* message, std::size_t offset) {
  TransactionId id = InvalidTransactionId;
  memcpy(&id, message + offset, sizeof id);
  return pg_ntoh32(id);
}

bool tells_of_rolled_back_savepoint(const char* message, std::size_t length) {
  return length >= kSubtransactionAt + sizeof(TransactionId) && message[0] == 'w' &&
         message[kKindAt] == LOGICAL_REP_MSG_STREAM_ABORT && MyReplicationSlot != nullptr &&
         strcmp(NameStr(MyReplicationSlot->data.plugin), "pgoutput") == 0 &&
         id_at(message, kTransactionAt) != id_at(message, kSubtransactionAt);
}

// While a plugin writes, the argument of the error context begins with the context of decoding.
LogicalDecodingContext& context_that_writes(const char* message) {
  auto* const* state =
      error_context_stack == nullptr ? nullptr : static_cast<LogicalDecodingContext**>(error_context_stack->arg);
  require_internals(state != nullptr && (*state)->slot == MyReplicationSlot && (*state)->out->data == message,
                    "the WAL sender's state is not where it is expected");
  return **state;
}

void renew_snapshot(const char* message) {
  LogicalDecodingContext& context = context_that_writes(message);
  const TransactionId transaction = id_at(message, kTransactionAt);
  const Swap<bool> paused(context.streaming, false);  // Queueing must not stream in the middle of this message.
  const Swap<MemoryContext> memory(CurrentMemoryContext, context.context);
  Snapshot snapshot = PG(compat::current_snapshot(context, transaction));
  snapshot->active_count++;  // the queue's reference
  PG(ReorderBufferAddSnapshot(context.reorder, transaction, context.write_location, snapshot));
}

void on_sending(char type, const char* message, std::size_t length) {
  if (type == 'd' && tells_of_rolled_back_savepoint(message, length)) entry([&] { renew_snapshot(message); });
  plain_sending->putmessage_noblock(type, message, length);
}

void watch_sender() {
  if (!am_db_walsender || plain_sending != nullptr) return;
  static PQcommMethods watched_sending = *PqCommMethods;
  watched_sending.putmessage_noblock = on_sending;
  plain_sending = std::exchange(PqCommMethods, &watched_sending);
}

}  // namespace

// The library learns what its process is at the commit with which each session starts.
void repair_streams() {
  listen(Phase::stream_repair, {.transaction = [](XactEvent) { watch_sender(); }});
}

}  // namespace ddlrepl::pg
