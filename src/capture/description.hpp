// The third stage of capture: what a statement's event says.
#pragma once

#include "capture/statement.hpp"
#include "capture/table_changes.hpp"

namespace ddlrepl::capture {

// Both leave in `tables` those whose rows have to follow the event.
core::SchemaChange describe_change(SchemaStatement& statement, const Touched& touched, TableChanges& tables);
core::Event describe_script_end(SchemaStatement& statement, const Touched& touched, TableChanges& tables);

// What the statement has changed, for replay to compare.
core::Outcome outcome_of(SchemaStatement& statement, const Subjects& created);

// What subscribers run, or nothing if that is the event's text. `created` are the objects that the statement made.
std::vector<core::Command> commands_for(SentStatement& statement, const statements::Objects& created = {});

}  // namespace ddlrepl::capture
