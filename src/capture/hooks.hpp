// The stack of running statements. The utility hook knows their text; the event triggers say when to write them.
#pragma once

namespace ddlrepl::capture {

void initialize();
bool is_switched_on();  // ddlrepl.capture

// pg_restore is loading ddlrepl's configuration in this session, and what it runs next is not new.
void note_restore();

}  // namespace ddlrepl::capture
