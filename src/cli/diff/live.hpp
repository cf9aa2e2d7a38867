// --live: telling real differences from rows that are merely on their way.
//
// Rows that differ are read again: first on the publisher, and then on the subscriber once it has passed that moment.
// A row that is alike in any such round is in order. One that neither side has written to for several rounds really
// differs. One that keeps changing is locked on the publisher for a single round.
#pragma once

#include "cli/diff/rows.hpp"

namespace ddlrepl::cli::diff {

// The first rows that differ, if there are any.
std::optional<Difference> compare_live(const RowComparison& comparison, Connection& publisher, Connection& subscriber,
                                       const ComparedTable& table, ProgressLine& progress);

}  // namespace ddlrepl::cli::diff
