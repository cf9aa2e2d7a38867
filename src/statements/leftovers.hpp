// User mappings and large objects are not replicated, so a subscriber keeps them when the publisher drops its own. They
// must not hold up the statement that follows there.
#pragma once

#include "pg/error.hpp"

namespace ddlrepl::statements {

// Call these just before the role or the foreign server is dropped. They do nothing for an invalid OID.
void drop_leftovers_of_role(Oid role);
void drop_leftovers_of_server(Oid server);

}  // namespace ddlrepl::statements
