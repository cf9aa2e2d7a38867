// The variables and hooks that Babelfish adds to its engine, and the apply worker's state that this engine exports.
// They are found at run time, so that the library compiles and loads on stock PostgreSQL too.
#pragma once

#include "pg/error.hpp"

extern "C" {
#include "nodes/execnodes.h"
#include "replication/logicalrelation.h"
}

namespace ddlrepl::babelfish::engine {

using LookUpRelation = Oid (*)(const char* name, Oid schema);
using IsRowversion = bool (*)(Oid type);
using CountCall = void (*)(int procedures, int system_functions);
using SetSequence = int64 (*)(Oid sequence, int64 wanted, int64 present);
using ModifyRow = void (*)(Relation table, EState* state, TupleTableSlot* row);

// The first fields of the apply worker's ApplyErrorCallbackArg.
struct AppliedChange {
  LogicalRepMsgType command;
  LogicalRepRelMapEntry* table;  // It is null between rows.
};

// The name of something that storing rows needs and that this server lacks, or null.
const char* missing_export();
void require_exports();  // It fails if there is such a thing.

// Each of these is null on a server that lacks it.
extern LookUpRelation* const look_up_relation_hook;
extern IsRowversion* const is_rowversion_hook;
extern ModifyRow* const modify_row_hook;
extern SetSequence* const set_sequence_hook;
extern CountCall* const count_call_hook;
extern const AppliedChange* const applied_change;

// Sets the dialect without the server's stack of settings, as a function call does. Returns whether it was T-SQL.
bool set_tsql_dialect(bool tsql);

// The index through which the worker looks for a row. Null on a version where it always uses the key.
Oid* search_index(LogicalRepRelMapEntry& table);

void mark_updated(EState* state, AttrNumber column);

// Shows a TDS client a message, as PRINT does.
void send_info(const char* text);

}  // namespace ddlrepl::babelfish::engine
