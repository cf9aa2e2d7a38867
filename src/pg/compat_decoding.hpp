// What differs between versions of PostgreSQL in what an output plugin is given, and in how it reports its progress.
#pragma once

#include "pg/server.hpp"

extern "C" {
#include "replication/logical.h"
#include "replication/output_plugin.h"
#include "replication/snapbuild.h"
}

namespace ddlrepl::pg::compat {

#if PG_VERSION_NUM >= 170000
inline HeapTuple tuple_of(HeapTuple row) { return row; }
#else
inline HeapTuple tuple_of(ReorderBufferTupleBuf* row) { return row == nullptr ? nullptr : &row->tuple; }
#endif

#if PG_VERSION_NUM >= 150000
inline TimestampTz commit_time(const ReorderBufferTXN* transaction) { return transaction->xact_time.commit_time; }
inline void report_progress(LogicalDecodingContext* context, bool skipped) {
  OutputPluginUpdateProgress(context, skipped);
}
#else
inline TimestampTz commit_time(const ReorderBufferTXN* transaction) { return transaction->commit_time; }
inline void report_progress(LogicalDecodingContext* context, bool) { OutputPluginUpdateProgress(context); }
#endif

// A plain server call: guard it. The snapshot sees all DDL that has been decoded, and belongs to its builder.
inline Snapshot current_snapshot(const LogicalDecodingContext& context, [[maybe_unused]] TransactionId transaction) {
#if PG_VERSION_NUM >= 160000
  return SnapBuildGetOrBuildSnapshot(context.snapshot_builder);
#else
  return SnapBuildGetOrBuildSnapshot(context.snapshot_builder, transaction);
#endif
}

}  // namespace ddlrepl::pg::compat
