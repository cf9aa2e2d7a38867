// If an UPDATE moves a row into a publication's row filter, the server sends it as an INSERT. That lacks the large
// values which the UPDATE has left alone, and a subscriber stores NULL for them. A filter can read only the key. So a
// filtered table has an internal trigger that has those values written again when the key changes.
#pragma once

#include "pg/hooks.hpp"

namespace ddlrepl::capture {

// For the object access hook. It notes the tables that may have to gain or lose the trigger.
void note_for_filters(ObjectAccessType access, const ObjectAddress& object);
void note_all_for_filters();

void settle_filter_triggers();
void forget_noted_filters();  // at the end of a transaction

}  // namespace ddlrepl::capture
