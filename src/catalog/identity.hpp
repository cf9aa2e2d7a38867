// The replica identity of tables without a key.
#pragma once

#include "catalog/publications.hpp"
#include "core/event.hpp"

namespace ddlrepl::catalog {

// Gives a published table without a key REPLICA IDENTITY FULL, or takes that back, or warns why neither helps.
core::Identity reconcile_identity(Oid table, const Publications& publications);

// Does to a table what reconcile_identity did on the publisher, or notes that the user has chosen.
void apply_identity(Oid table, core::Identity identity);

bool has_managed_identity(Oid table);
bool lacks_identity(Oid table);
bool may_be_marked(Oid table);            // cheap, for a table that is being dropped
void assume_identity_managed(Oid table);  // for a copy of a published table
void forget_identity(Oid table);

}  // namespace ddlrepl::catalog
