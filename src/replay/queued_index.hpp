// A row of ddlrepl.index_queue.
#pragma once

#include "core/event.hpp"
#include "pg/sql.hpp"

namespace ddlrepl::replay {

struct QueuedIndex {
  Oid table = InvalidOid;
  std::string name{};
  std::string sql{};
  std::string tablespace{};  // as mapped; empty if the statement names none
  Oid author = InvalidOid;
  std::map<std::string, std::string> settings{};
  bool is_due = true;  // After a failure it is not, for a while.

  void add_to_queue(const core::Event& event) const;
  bool remove_from_queue() const;  // false if it was not there
  void note_failure(const std::string& error, int64 milliseconds_to_wait) const;

  // The index of this name on the table, valid or not, or InvalidOid.
  Oid find() const;

  // Locks the table, and gives the statement that define_index takes. Call it as the author, under `settings`.
  IndexStmt* analyze(LOCKMODE lock) const;
};

// The oldest comes first. Those whose table is gone are taken out of the queue.
std::vector<QueuedIndex> queued_indexes();

}  // namespace ddlrepl::replay
