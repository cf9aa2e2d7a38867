// Babelfish's procedures that change the schema without a statement of their own. They travel as calls.
#pragma once

#include "core/event.hpp"
#include "pg/hooks.hpp"

namespace ddlrepl::babelfish {

bool changes_schema(const CallStmt* call);

struct Call {
  core::Step step;
  std::string text;  // as a T-SQL user would write it
};

Call read_call(const CallStmt* call, ParamListInfo parameters);

void run_call(const core::Step& step);

}  // namespace ddlrepl::babelfish
