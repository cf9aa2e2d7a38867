// A T-SQL statement on the publisher: whether it is DDL, and what to send for it.
#pragma once

#include "core/event.hpp"
#include "pg/hooks.hpp"
#include "pg/statements.hpp"

namespace ddlrepl::babelfish {

// Nothing for a statement that is not Babelfish's business. `nested`: it runs inside another DDL statement.
std::optional<pg::Kind> kind_of(const pg::Utility& utility, bool nested);

// Whether it is about logins, users, roles or databases. Babelfish changes the current role to run those.
bool is_about_principals(const Node* tree);

// Like pg::named_objects, also where T-SQL names things in its own way.
std::vector<ObjectAddress> named_objects(Node* tree);

class TsqlStatement {
 public:
  // Before it runs, because Babelfish takes the tree apart. Fills in the event, and refuses what cannot be sent.
  TsqlStatement(Node* tree, const char* source, ParamListInfo parameters, core::Event& event);

  // Afterwards. Babelfish runs nothing under SHOWPLAN, and skips what IF EXISTS does not find.
  bool had_effect() const;
  void complete(core::Event& event, const std::vector<ObjectAddress>& created) const;

 private:
  Node* tree_;
  std::vector<core::Command> steps_;
  std::string password_owner_;
  Oid altered_ = InvalidOid;  // the procedure of ALTER PROCEDURE
  bool quoted_identifier_;
  bool in_batch_;  // and not sent directly by a PostgreSQL client
  bool always_has_effect_ = false;
  CommandId command_;
};

}  // namespace ddlrepl::babelfish
