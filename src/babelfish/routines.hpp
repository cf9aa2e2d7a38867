// Views, procedures, functions and triggers. Babelfish keeps their source, and only does so when they come as a batch.
#pragma once

#include "core/event.hpp"
#include "pg/error.hpp"

namespace ddlrepl::babelfish {

// After the statement has run: the batch that makes its view or routine, if it is such a statement. For ALTER
// PROCEDURE the batch says CREATE, and the step's arguments are those of a Replacement.
std::optional<core::Command> stored_source(Node* tree, Oid altered, const std::vector<ObjectAddress>& created);

Oid find_procedure(const core::QualifiedName& name, bool missing_ok = false);
Oid altered_procedure(const AlterFunctionStmt* statement);  // before it runs

// Babelfish runs ALTER PROCEDURE for TDS clients only. Replay drops the procedure and creates it again, and this
// keeps its privileges and properties.
class Replacement {
 public:
  // The arguments: physical schema, name, owner, and the signature that Babelfish keeps beside its grants.
  Replacement(const core::Command& step, Oid subscription_owner);  // drops it
  void finish() const;                                             // once it has been created

 private:
  core::QualifiedName name_;
  Oid owner_;
  std::optional<std::string> granted_signature_;
  Acl* privileges_ = nullptr;
};

}  // namespace ddlrepl::babelfish
