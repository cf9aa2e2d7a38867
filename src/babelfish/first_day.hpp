// SET DATEFIRST changes what a computed column or a check on DATEPART(weekday, ...) gives. Subscribers evaluate those
// themselves, so a transaction that writes to such a table under another first day than Sunday says so in an event.
// So does one whose UPDATE leaves such a column as it is, since a subscriber would compute it again.
#pragma once

#include "core/event.hpp"
#include "pg/hooks.hpp"

namespace ddlrepl::babelfish {

void initialize_first_day();

bool may_depend_on_first_day(Node* expression);

// The computed columns that may. Unless `sources` is empty, only those that are computed from these columns.
core::Strings columns_of_first_day(Oid table, const core::Strings& sources);

// On the publisher, before a statement that writes to tables. It sends that event if one is needed.
void announce_first_day(const PlannedStmt* plan);
void announce_first_day_of_insert(Oid table);  // A bulk copy has no plan.

// In the apply worker: call the first with every event, and the others for the current row.
void note_first_day(const core::Event& event);
int first_day_of_arriving_rows();
const core::Strings& columns_kept_by_update();

}  // namespace ddlrepl::babelfish
