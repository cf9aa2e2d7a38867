// The database's session_preload_libraries entry, which loads the library where shared_preload_libraries does not.
#pragma once

namespace ddlrepl::capture {

void note_shared_preload(bool preloaded);
bool is_shared_preloaded();

void start_preloading();
void stop_preloading();

// Puts the library into the database's session_preload_libraries, without a warning. Returns whether it had to.
bool add_to_preload_list();

}  // namespace ddlrepl::capture
