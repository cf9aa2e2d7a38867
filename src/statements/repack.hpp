// pg_repack keeps working objects in the database while it rebuilds a table. Subscribers have no use for them.
#pragma once

#include "core/names.hpp"
#include "pg/error.hpp"

namespace ddlrepl::statements {

// Whether the statement creates, enables or drops the trigger with which pg_repack logs the writes to a table.
bool is_about_repack_trigger(const Node* tree);

// A publication FOR ALL TABLES carries these tables, so they have to exist on subscribers, but can stay empty.
bool is_working_table_of_repack(const core::QualifiedName& table);

}  // namespace ddlrepl::statements
