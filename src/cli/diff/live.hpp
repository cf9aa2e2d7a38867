// --live: telling real differences from rows that are merely on their way.
//
// Rows that differ are read again: first on the publisher, and then on the subscriber once it has passed that moment.
// A row that is alike in any such round is in order. One that neither side has written to for several rounds really
// differs. One that keeps changing is locked on the publisher for a single round.
//
// A row that the subscriber lacks may go on the publisher before it is looked at again. It may then have come back
// under another key, as a row without a key does with each update. So the table is compared once more, in snapshots
// that are taken while its writers are held off.
#pragma once

#include "cli/diff/row_search.hpp"
#include "cli/diff/rows.hpp"

namespace ddlrepl::cli::diff {

struct LiveResult {
  std::optional<Difference> difference{};  // the first rows that differ
  bool is_unsettled = false;               // None was found, but some rows kept changing and could not be compared.
};

LiveResult compare_live(const RowComparison& comparison, Connection& publisher, Connection& subscriber,
                        const ComparedTable& table, const HelperSource& helpers, ProgressLine& progress);

// What to say of a table whose result is unsettled.
Problem could_not_compare(const PublishedTable& table);

}  // namespace ddlrepl::cli::diff
