// Checksums of values that each node computes for itself. core/checksums.hpp says how they are compared.
#pragma once

#include "catalog/publications.hpp"

namespace ddlrepl::rows {

// Reads the table, with its partitions. The `unreliable` columns are left out of the inputs. A publication that leaves
// out rows or columns gets a checksum of its own.
std::vector<core::Checksum> checksums_of(Oid table, const core::Strings& computed, const core::Strings& unreliable,
                                         const std::vector<const catalog::Publication*>& publications);

// Fails if a row that both nodes have has other values here, or may have.
void verify(const core::Checksum& expected, Oid table);

core::ViewDigest digest_of_view(Oid view);

// Fails unless the materialized view has the publisher's rows.
void verify(const core::ViewDigest& expected);

}  // namespace ddlrepl::rows
