// Reads the privileges on an object from its catalog.
#pragma once

#include "core/outcome.hpp"
#include "pg/error.hpp"

namespace ddlrepl::catalog {

// The roles whose privileges are wanted. Without a list, all are.
using Grantees = std::optional<std::set<Oid>>;

Oid owner_of(const ObjectAddress& object);  // InvalidOid if its kind has no owner

// Those privileges on an object or a column that differ from PostgreSQL's built-in ones. All are marked as changed.
std::vector<core::Privilege> privileges_on(const ObjectAddress& object, const Grantees& grantees);

struct Grant {
  const char* privilege;
  Oid grantee;
  bool grantable;
};

// Each privilege in a stored list of them.
std::vector<Grant> grants_in(Datum acl);

}  // namespace ddlrepl::catalog
