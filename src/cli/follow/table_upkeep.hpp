// Small changes to the subscriber's tables that no statement of the publisher's spells out.
#pragma once

#include "cli/follow/followed_tables.hpp"
#include "core/table_change.hpp"

namespace ddlrepl::cli::follow {

// Gives the table the replica identity that ddlrepl has given it on the publisher. Only a dump shows that, until the
// subscriber publishes the table itself.
void apply_identity(Workplace& place, const LocalTable& table, const core::TableChange& change);
void release_identity_index(Workplace& place, const LocalTable& table);

// Sets the columns to null in all rows, because the publisher no longer sends them.
void clear_columns(Workplace& place, const LocalTable& table, const Strings& columns);

// Their rows are a copy that no longer follows, and might fail a statement that the publisher's have passed. A table
// that may have rows of the subscriber's own is left alone.
void empty_stale_unlogged_tables(Workplace& place);

// Removes what ddlrepl's own tables say of tables and triggers that are gone.
void forget_dropped_objects(Workplace& place);

// A line for each of its columns, constraints, indexes and so on, and `with_access` for its owner and each privilege.
// Foreign keys that lead out of the publication are left out.
Strings describe_parts(Workplace& place, const LocalTable& table, bool with_access);

}  // namespace ddlrepl::cli::follow
