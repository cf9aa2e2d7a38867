// The database's session_preload_libraries entry, which loads the library where shared_preload_libraries does not.
#pragma once

namespace ddlrepl::capture {

void note_shared_preload(bool preloaded);
bool is_shared_preloaded();

void start_preloading();
void stop_preloading();

}  // namespace ddlrepl::capture
