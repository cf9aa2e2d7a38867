// A T-SQL statement on the publisher: whether it is DDL, and what to send for it.
#pragma once

#include "core/event.hpp"
#include "pg/hooks.hpp"
#include "pg/nodes.hpp"

namespace ddlrepl::babelfish {

struct Classification {
  bool tsql = false;                              // Babelfish runs the statement.
  std::optional<core::StatementClass> special{};  // It is set where Babelfish's rules differ from PostgreSQL's.
};

// `nested` says that the statement runs inside another DDL statement.
Classification classify(const pg::Utility& utility, bool nested);

// Whether it is about logins, users, roles or databases. Babelfish changes the current role to run those.
bool is_about_principals(const Node* tree);

// The command tags that only T-SQL's events have.
core::Strings own_command_tags();

// Whether the event gives a database, a table or a column a new name.
bool may_rename_tables(const core::Event& event);

// The objects that a statement names, if T-SQL names them in its own way.
std::optional<std::vector<ObjectAddress>> named_objects(Node* tree);

class TsqlStatement {
 public:
  // Before it runs, because Babelfish takes the tree apart. Fills in the event, and refuses what cannot be sent.
  TsqlStatement(Node* tree, const char* source, ParamListInfo parameters, core::Event& event);

  // Afterwards. Babelfish runs nothing under SHOWPLAN, and skips what IF EXISTS does not find.
  bool had_effect() const;

  // False where replay reaches the same state by another way, so that the two accounts of their changes would differ.
  bool has_comparable_outcome() const { return has_comparable_outcome_; }

  // Returns what subscribers run, and may put the whole batch into the event's text.
  std::vector<core::Command> complete(core::Event& event, const std::vector<ObjectAddress>& created) const;

 private:
  Node* tree_;
  std::vector<core::Command> steps_;
  std::string password_owner_;
  Oid altered_ = InvalidOid;  // the procedure of ALTER PROCEDURE
  bool quoted_identifier_;
  bool in_batch_;  // and not sent directly by a PostgreSQL client
  bool creates_full_text_;
  bool always_has_effect_ = false;
  bool has_comparable_outcome_ = true;
  CommandId command_ = InvalidCommandId;
};

}  // namespace ddlrepl::babelfish
