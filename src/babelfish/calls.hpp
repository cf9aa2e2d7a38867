// Babelfish's procedures that change the schema without a statement of their own. They travel as calls.
#pragma once

#include "core/event.hpp"
#include "pg/hooks.hpp"

namespace ddlrepl::babelfish {

bool changes_schema(const CallStmt* call);

struct Call {
  core::Command step;
  std::string text;  // as a T-SQL user would write it
};

Call read_call(const CallStmt* call, ParamListInfo parameters);

void run_call(const core::Command& step);

}  // namespace ddlrepl::babelfish
