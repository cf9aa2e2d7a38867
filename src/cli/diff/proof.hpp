// Requiring that a subscriber has all that its publisher has, while writes go on. switchover and mend rest on this.
#pragma once

#include "cli/diff/rows.hpp"

namespace ddlrepl::cli::diff {

// Whether the difference is an object or a grant that the subscriber's DBA has added, and that changes nothing about
// what becomes of the application's statements. A trigger, a rule, a policy or a constraint would.
bool is_own_addition(const Difference& difference);

// These fail with the differences and their cure.
void require_no_schema_differences(const std::vector<Difference>& differences);
void require_same_rows(const RowComparison& comparison, std::vector<PublishedTable> tables);

}  // namespace ddlrepl::cli::diff
