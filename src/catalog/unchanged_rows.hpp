// Tells at no cost that some objects, and a table of ddlrepl's, are still as they were at the last look.
#pragma once

#include "pg/error.hpp"

namespace ddlrepl::catalog {

// There is one such watch in a process. Begin it, and add the objects, before you read them. Whoever changes the table
// has to invalidate its entry in the relation cache.
void begin_watch(Oid table);
void watch_object(Oid catalog, Oid object);

// Call this when the look has ended without an error.
void trust_watch();

// It is always false once a kind of object has been added that is too rare to be worth a callback.
bool is_watched_unchanged();

}  // namespace ddlrepl::catalog
