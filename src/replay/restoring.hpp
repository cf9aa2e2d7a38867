// Mappings for a session that restores the publisher's schema, as ddlrepl clone has pg_restore do.
#pragma once

namespace ddlrepl::replay {

// Defines ddlrepl.map_names. While it is on, the session's own statements are mapped as replayed ones are.
void initialize_restoring();

}  // namespace ddlrepl::replay
