// Checks of the values that the subscriber computes for itself: conversions, generated columns and materialized views.
#pragma once

#include "cli/follow/followed_tables.hpp"
#include "core/event.hpp"

namespace ddlrepl::cli::follow {

// These stop unless the rows here have the publisher's digest.
void verify(Workplace& place, const core::Checksum& expected);
void verify(Workplace& place, const core::ViewDigest& expected);

// Stops if a generated column or a partition key of one of these tables uses a collation or a time zone that works
// differently on the two servers.
void require_same_locales(Workplace& place, const Strings& tables);

// Stops if one of these tables has a generated column whose values do not follow from the row alone. A new partition
// has its parent's columns, which the DBA may have accepted.
void require_reliable_columns(Workplace& place, const Strings& tables, const std::string& command_tag);

// The OIDs of the tables whose generated columns may call one of the functions, directly or through others.
Strings tables_generated_by(Workplace& place, const Strings& functions);

// The OIDs of the tables whose generated columns may give other values after a change to text search, a type, an
// operator or a cast.
Strings tables_outdated_by(Workplace& place, const std::string& command_tag);

// An UPDATE computes a row's generated columns again here, and not always on the publisher. So this stops if the table
// holds values that their function no longer gives.
void require_current_values(Workplace& place, const std::string& table);

}  // namespace ddlrepl::cli::follow
