// A table's initial copy leaves computed columns out. But a subscriber cannot work out one that depends on SET
// DATEFIRST, because it does not know under which first day a row was written. Such a table is copied with its values.
#pragma once

#include "babelfish/row_rules.hpp"

namespace ddlrepl::babelfish {

// Call this in the worker that is about to ask the publisher for the table's rows. `rules` must outlive the copy.
void copy_with_computed_columns(Oid table, RowRules& rules);

// Whether that has been called, and the worker has not asked yet.
bool awaits_copy();

}  // namespace ddlrepl::babelfish
