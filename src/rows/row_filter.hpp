// Testing a table's rows as pgoutput does.
#pragma once

#include "catalog/publications.hpp"

extern "C" {
#include "executor/executor.h"
}

namespace ddlrepl::rows {

// The condition under which the publication sends a row of this table, for ExecQual. Null if it sends all.
ExprState* row_filter_of(const catalog::Publication& publication, const pg::OpenRelation& table);

}  // namespace ddlrepl::rows
