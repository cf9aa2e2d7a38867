// The locks that keep a statement's meaning the same from when it runs until it commits. docs/locks.md lists them.
#pragma once

#include "catalog/dependents.hpp"
#include "pg/locks.hpp"
#include "statements/names.hpp"
#include "statements/reach.hpp"

namespace ddlrepl::statements {

// What a statement may rely on about an object. The number is the lock's objsubid in pg_locks.
enum class Aspect { name = 1, definition, privileges, default_privileges, scope = 6 };

// The locks that one statement needs. Those that use an aspect of an object and those that change it wait for each
// other. Two that use it do not, nor do two that change it.
class Locks {
 public:
  // What a statement relies on is locked only if subscribers may run it.
  Locks(const MentionedNames& names, Reach reach) : names_(names), reach_(reach) {}

  void use(const ObjectAddress& object, Aspect aspect);
  void change(const ObjectAddress& object, Aspect aspect);

  // Like changing the name, but it also waits for another rename, after which the name may stand for another object.
  void rename(const ObjectAddress& object);

  // A statement that is bound to fail for want of rights must not hold others up. The functions whose names begin with
  // "change" ask this themselves.
  static bool may_change(const ObjectAddress& object);

  // The statement may take privileges away from the roles, and so from their members.
  void change_privileges_of(const std::vector<RoleSpec*>& roles);

  // These are for the objects that `role` creates. An invalid schema stands for the whole database.
  void use_default_privileges(Oid role);
  void change_default_privileges(Oid role, Oid schema);

  // The statement may compare a column of a table that it names with a constant, such as a label of an enum.
  void use_column_types();

  // The statement changes how values of a type are written, or what a function returns.
  void change_type(Oid type);
  void change_row_type(Oid relation);
  void change_function(Oid function);

  // No transaction that has written to one of the tables may commit after this one.
  void exclude_writers(const std::set<Oid>& tables);

  // Likewise for the table and its partitions, if a publication sends rows under the name of a partition's root.
  void exclude_writers_under_root(Oid table);

  std::vector<pg::Lock> take() { return std::move(locks_); }

 private:
  void add(const ObjectAddress& object, Aspect aspect, LOCKMODE mode);
  void change_all(const catalog::Dependents& dependents);

  const MentionedNames& names_;
  Reach reach_;
  std::vector<pg::Lock> locks_;
};

// Takes the locks that the statement needs, before it runs. Afterwards `names` is up to date.
void take_locks(Node* tree, MentionedNames& names, Reach reach);

// Call this when the server reports a new relation. Rows may follow in the same transaction, and its columns' types
// need not be named in the statement.
void lock_column_types(Oid relation);

// Keeps the objects as they are while their definitions are sent. It asks for them again after each wait.
void lock_definitions(const std::function<std::vector<ObjectAddress>()>& objects);

// Waits for the statements on their objects that have run while they were out of scope, and so were not sent.
void lock_entering_schemas(const std::vector<Oid>& schemas);

// While this lives, each function that is evaluated is locked against being replaced.
class EvaluationLocks {
 public:
  EvaluationLocks();
  ~EvaluationLocks();
  EvaluationLocks(const EvaluationLocks&) = delete;
};

}  // namespace ddlrepl::statements
