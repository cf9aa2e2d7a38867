// DETACH PARTITION ... CONCURRENTLY, which commits twice. In between, the partition is pending: its parent's statements
// no longer reach it, and a cancel leaves it so. Subscribers go through the same two steps.
#pragma once

#include "statements/operations.hpp"

namespace ddlrepl::statements {

class ConcurrentDetach {
 public:
  static bool is_one(const Node* tree);

  // Call this when the statement is about to commit for the first time.
  explicit ConcurrentDetach(const AlterTableStmt* statement);

  Oid parent() const { return parent_; }

  // What subscribers run for each step, as qualified SQL. `created` are the objects that the first step has made.
  core::Strings first_step(const Objects& created) const;
  core::Strings second_step() const;

  // Refuses writes to the partition until it is detached, if the server would crash when it decodes them.
  void guard_partition() const;

 private:
  std::string statement_ending_in(const char* word) const;

  Oid parent_;
  Oid partition_;
};

// The table's partitions whose detach is pending, but began after the running statement's snapshot was taken.
std::vector<core::QualifiedName> partitions_still_attached(Oid table);

// Runs `statement` while those partitions count as attached, as they did for it on the publisher.
void with_partitions_attached(const std::vector<core::QualifiedName>& partitions,
                              const std::function<void()>& statement);

// These are the parts of ALTER TABLE's operations that concern a detach.
void lock_for_detach(const AlterTableStmt* statement, Locks& locks);
bool replay_detach(AlterTableStmt* statement, const Replay& replay);  // False if the statement is none of its business.
void remove_detach_guard(const AlterTableStmt* statement);

}  // namespace ddlrepl::statements
