// Whether rows that are sent again may take the place of whatever a subscriber has in the table.
#pragma once

#include <functional>

#include "core/event.hpp"

namespace ddlrepl::core {

// That is what ddlrepl.resync is for. A column that is shown again is no reason to lose a subscriber's own rows. Nor is
// a new row filter, whose event says in `rows_left` how many rows the old one let pass.
inline bool replaces_rows_unasked(const Context& context, const TableChange& table,
                                  const std::function<std::int64_t()>& count_rows_here) {
  return context.as<TableUpdate>() != nullptr && table.changed_columns.empty() &&
         (!table.rows_left || count_rows_here() <= *table.rows_left);
}

}  // namespace ddlrepl::core
