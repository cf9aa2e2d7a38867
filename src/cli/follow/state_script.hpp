// The SQL that creates the schema in which followers keep their state.
#pragma once

namespace ddlrepl::cli::follow {

extern const char* const kStateScript;

}  // namespace ddlrepl::cli::follow
