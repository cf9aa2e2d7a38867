#include "pg/stream_repair.hpp"

#include "pg/error.hpp"
#include "pg/session.hpp"

namespace ddlrepl::pg {

void renew_snapshot(LogicalDecodingContext& context, TransactionId transaction) {
  const Swap<bool> paused(context.streaming, false);  // Queueing must not stream in the middle of this message.
  const Swap<MemoryContext> memory(CurrentMemoryContext, context.context);
  Snapshot snapshot = PG(compat::current_snapshot(context, transaction));
  snapshot->active_count++;  // the queue's reference
  PG(ReorderBufferAddSnapshot(context.reorder, transaction, context.write_location, snapshot));
}

}  // namespace ddlrepl::pg
