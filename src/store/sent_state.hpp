// Writing to the tables that say what subscribers have last been told. No writer waits for another. A long
// value needs an active snapshot.
#pragma once

#include "pg/relations.hpp"

namespace ddlrepl::store {

// The row is kept out of the stream, where it would stop each subscriber of FOR ALL TABLES that lacks the table.
void add_sent_row(const pg::OpenRelation& table, const core::Strings& entries);

// Does nothing if another transaction has removed the row, or is about to.
void remove_sent_row(const pg::OpenRelation& table, ItemPointerData row);

}  // namespace ddlrepl::store
