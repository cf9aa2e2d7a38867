// Unless ddlrepl is in shared_preload_libraries, a worker that starts does not have the library until an event arrives.
// So a table whose rows need the library gets loaders: internal triggers that load it. No dump shows them.
#pragma once

#include "pg/error.hpp"

namespace ddlrepl::subscription {

void watch_for_loaders();  // when the library is loaded

bool all_workers_have_library();

// Gives loaders to those of the subscription's tables that need them.
void add_loaders(Oid subscription);

// In a worker: does the same at the commit, for the tables that have changed.
void add_loaders_at_commit();

// For a subscription that is being dropped.
void remove_loaders(Oid subscription);

// Under two_phase, only a worker that has the library when a copy ends can tell whether that has missed rows. These
// tables have a loader which says that none has looked yet.
std::set<Oid> tables_with_unchecked_copies();
bool has_unchecked_copy(Oid table);
void note_copy_checked(Oid table);

}  // namespace ddlrepl::subscription
