// --data under a translation: comparing the answers of views.
#pragma once

#include "cli/diff/rows.hpp"

namespace ddlrepl::cli::diff {

// It reads in the snapshots of the two open transactions. If there are none, writes may go on, and only a difference
// that lasts counts. A view whose answer may rightly differ gives a warning, and no difference.
std::vector<Difference> compare_views(const RowComparison& comparison, Connection& publisher, Connection& subscriber);

}  // namespace ddlrepl::cli::diff
