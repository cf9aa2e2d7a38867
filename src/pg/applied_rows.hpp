// Tells when a logical replication worker begins and ends storing a row. The copy of a table counts as one row.
#pragma once

#include "core/names.hpp"
#include "pg/error.hpp"

extern "C" {
#include "replication/logicalproto.h"
}

namespace ddlrepl::pg {

struct RowListener {
  void (*begin)(Oid table);  // before any of the row's values is read; the table is the one that the publisher names
  void (*end)();             // It must not fail, and may come without a beginning.
};

void watch_applied_rows();  // when the library is loaded

// Rows end in the opposite order.
void listen_to_rows(const RowListener& listener);

// For a listener: the columns of the row's table for which the publisher sends no value, other than generated ones.
// Nothing for a copy, for TRUNCATE, and for a row that has begun before the library was loaded.
std::optional<core::Strings> columns_without_values();

// For a listener: locks a table or an index as the worker will, and keeps its entry in the cache until the row ends.
// Null if it has been dropped.
Relation pin_for_row(Oid relation);

// Whether the worker has loaded the library on its way, and no row has begun since.
bool may_have_missed_row();

// For a trigger that the worker itself fires for a row or a copy. Returns false if that has begun before the library
// was loaded, and the listeners have heard of it only now.
bool notice_row(Oid table);

// While this lives, the listeners take the worker to be storing a row in `table`, and not the one that it is at.
class NestedRow {
 public:
  explicit NestedRow(Oid table);
  ~NestedRow();
  NestedRow(const NestedRow&) = delete;
};

// Whether the worker's own code is running, and not an expression or a function.
bool is_in_workers_own_code();

// Makes the worker read its current message once more. Returns false if the message is of another kind, or has not come
// straight from the publisher.
bool repeat_message(LogicalRepMsgType kind);

}  // namespace ddlrepl::pg
