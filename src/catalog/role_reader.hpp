// Reading the cluster's roles into core's facts.
#pragma once

#include "core/role_facts.hpp"
#include "pg/relations.hpp"

namespace ddlrepl::catalog {

core::RoleState read_roles(Snapshot snapshot);

// A number that changes whenever what read_roles reads does. It is much cheaper to get.
std::uint64_t version_of_roles(Snapshot snapshot);

// The same for one more row, of any table.
std::uint64_t with_row_version(std::uint64_t version, HeapTuple row);

}  // namespace ddlrepl::catalog
