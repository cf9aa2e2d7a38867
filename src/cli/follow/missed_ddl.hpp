// A table that enters the publication may be here already. While it was outside, it has missed its DDL.
#pragma once

#include "cli/follow/followed_tables.hpp"
#include "core/event.hpp"

namespace ddlrepl::cli::follow {

// Runs SQL that has been derived from the publisher's catalogs.
using Creator = std::function<void(const std::vector<core::Command>&)>;

// For a table that leaves: remembers what it has here and not on the publisher.
void note_own_parts(Workplace& place, const core::TableChange& change, const LocalTable& table, const Creator& create);

// Stops if the table lacks anything that the publisher's has. One that `comes_back` must also have the same owner and
// grants, and nothing more than was noted, unless that `is_approved`.
void require_publishers_definition(Workplace& place, const core::TableChange& change, const LocalTable& table,
                                   const Creator& create, bool comes_back, bool is_approved);

}  // namespace ddlrepl::cli::follow
