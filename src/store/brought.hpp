// The table ddlrepl.brought: objects that lie outside a publication's schemas, and are in its scope because something
// there has needed them. They stay in it, since subscribers keep them.
#pragma once

#include "pg/error.hpp"

namespace ddlrepl::store {

bool is_brought(Oid publication, const ObjectAddress& object);
std::set<Oid> bringers_of(const ObjectAddress& object);  // the publications for which that is true
void note_brought(Oid publication, const ObjectAddress& object);
void forget_brought(Oid publication, const ObjectAddress& object);
std::vector<ObjectAddress> brought_objects(Oid publication);

// The table holds OIDs, and so says nothing after a restore or a pg_upgrade, until it has been filled again.
bool knows_brought(Oid publication);
std::set<Oid> publications_that_know_brought();
void reset_brought(Oid publication, const std::vector<ObjectAddress>& objects);

}  // namespace ddlrepl::store
