// The database's session_preload_libraries entry, which loads the library where shared_preload_libraries does not.
// Capture needs it for EXPLAIN ANALYZE CREATE TABLE AS, which fires no event trigger, and the fence for every write.
#pragma once

namespace ddlrepl::capture {

void define_preload_settings();

void note_shared_preload(bool preloaded);
bool is_shared_preloaded();

// Puts the library into the entry. Nobody could connect to a standby that lacks the file, so this fails if there are
// standbys, unless the DBA has confirmed that they have it.
void add_to_preload_list();

// Takes it out again, unless the database is fenced.
void stop_preloading();

}  // namespace ddlrepl::capture
