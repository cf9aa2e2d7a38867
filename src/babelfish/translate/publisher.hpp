// The translations that no statement's event carries.
#pragma once

namespace ddlrepl::translate {

// Sends an event of its own for the changes that are left. If they are not to be sent, it only takes note of them.
void finish_translation(bool send);

// After ddlrepl.publications has changed: starts, renews or ends the record of what has been translated.
void follow_translating_publications();

}  // namespace ddlrepl::translate
