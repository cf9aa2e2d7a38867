// Reads the privileges on an object or a column from its row in a catalog.
#pragma once

#include "core/outcome.hpp"
#include "pg/catalog_rows.hpp"

namespace ddlrepl::catalog {

std::vector<core::Grant> grants_on(const pg::CatalogRow& row);

// The roles whose privileges are wanted. Without a list, all are.
using Grantees = std::optional<std::set<Oid>>;

// Those privileges that differ from PostgreSQL's built-in ones. All are marked as changed.
std::vector<core::Privilege> privileges_on(const pg::CatalogRow& row, const Grantees& grantees);

}  // namespace ddlrepl::catalog
