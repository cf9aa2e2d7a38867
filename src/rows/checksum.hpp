// Checksums of values that each node computes for itself.
//
// A subscriber may rightly have other rows than the publisher: without deletes, or from another
// writer. So the rows are put into groups by the hash of their other columns, and only those groups are compared that
// hold the same rows on both nodes. The groups halve in size from level to level, so that some always hold just one
// row.
#pragma once

#include "catalog/publications.hpp"

namespace ddlrepl::rows {

// Reads the table, with its partitions. The `unreliable` columns are left out of the inputs. A publication that leaves
// out rows or columns gets a checksum of its own.
std::vector<core::Checksum> checksums_of(Oid table, const core::Strings& computed, const core::Strings& unreliable,
                                         const std::vector<const catalog::Publication*>& publications);

// Fails if a row that both nodes have has other values here, and warns if the nodes have different rows.
void verify(const core::Checksum& expected, Oid table);

core::ViewDigest digest_of_view(Oid view);

// Fails unless the materialized view has the publisher's rows.
void verify(const core::ViewDigest& expected);

}  // namespace ddlrepl::rows
