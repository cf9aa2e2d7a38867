// A T-SQL statement on the publisher: whether it is DDL, and what to send for it.
#pragma once

#include "dialect/dialect.hpp"
#include "pg/nodes.hpp"

namespace ddlrepl::babelfish {

dialect::Classification classify(const pg::Utility& utility, bool nested);

dialect::Writes writes(Node* tree);

// Whether it is about logins, users, roles or databases. Babelfish changes the current role to run those.
bool is_about_principals(const Node* tree);

// The command tags that only T-SQL's events have.
core::Strings own_command_tags();

// Whether the event gives a database, a table or a column a new name.
bool may_rename_tables(const core::Event& event);

// The objects that a statement names, if T-SQL names them in its own way.
std::optional<std::vector<ObjectAddress>> named_objects(Node* tree);

// If this is a TDS client's DROP, returns it for only these of its objects. It has to
// be T-SQL, because Babelfish would otherwise keep their extended properties and permissions.
std::optional<std::vector<core::Command>> part_of_drop(const core::Event& event, const Node* tree,
                                                       const std::vector<core::Object>& objects);

class TsqlStatement : public dialect::Statement {
 public:
  // Before it runs, because Babelfish takes the tree apart. Fills in the event, and refuses what cannot be sent.
  TsqlStatement(Node* tree, const char* source, ParamListInfo parameters, core::Event& event);

  bool had_effect() const override;  // Babelfish runs nothing under SHOWPLAN, and skips what IF EXISTS does not find.
  dialect::Objects altered_unreported() const override;
  dialect::Commands complete(core::Event& event, const dialect::Objects& created) const override;

 private:
  Node* tree_;
  std::vector<core::Command> steps_;
  std::string password_owner_;
  Oid altered_ = InvalidOid;  // the procedure of ALTER PROCEDURE
  bool quoted_identifier_;
  bool in_batch_;  // and not sent directly by a PostgreSQL client
  bool creates_full_text_;
  bool always_has_effect_ = false;
  CommandId command_ = InvalidCommandId;
};

}  // namespace ddlrepl::babelfish
