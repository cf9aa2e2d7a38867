// T-SQL's side of the dialect.
#pragma once

namespace ddlrepl::babelfish {

// On Babelfish's engine, this makes T-SQL the server's dialect. Elsewhere it only defines settings.
void initialize();

}  // namespace ddlrepl::babelfish
