// Babelfish's procedures that change the schema without a statement of their own. They travel as calls.
#pragma once

#include "core/event.hpp"
#include "pg/hooks.hpp"

namespace ddlrepl::babelfish {

bool changes_schema(const CallStmt* call);

// These decide which role a Windows login becomes, and so travel with the logins.
bool changes_domain_mappings(const CallStmt* call);

struct Call {
  core::Command step;
  std::string text;  // as a T-SQL user would write it
};

Call read_call(const CallStmt* call, ParamListInfo parameters);

// INSERT ... EXEC calls a procedure unseen. If that is sp_addrole or one of its kin, this is the T-SQL for the
// statement that it runs.
std::optional<std::string> text_of_role_procedure(const Node* tree);

// The procedures for extended properties and domain mappings run no statement, so INSERT ... EXEC of one is refused.
void refuse_unseen_call(const PlannedStmt* plan);

bool renames_table_or_column(const core::Command& step);

// The logical schema, and the object if there is one, whose extended property the call changes.
std::optional<core::QualifiedName> target_of_property(const core::Command& step);

void run_call(const core::Command& step);

}  // namespace ddlrepl::babelfish
