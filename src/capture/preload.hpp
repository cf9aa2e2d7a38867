// The database's session_preload_libraries entry, with which the fence loads the library where shared_preload_libraries
// does not. Nothing else sets it, because nobody can connect to a standby or a restored copy that lacks the file.
#pragma once

namespace ddlrepl::capture {

void note_shared_preload(bool preloaded);
bool is_shared_preloaded();

// Puts the library into the entry. Returns whether it had to.
bool add_to_preload_list();

// Takes it out again, unless the database is fenced.
void stop_preloading();

}  // namespace ddlrepl::capture
