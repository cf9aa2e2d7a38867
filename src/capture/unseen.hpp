// Unless the library is preloaded, a session loads it at its first event trigger, and so may run statements that nobody
// sees. ddlrepl.sent_facts has what subscribers know of the things that such statements change. The difference from the
// catalogs goes ahead of the next event.
#pragma once

#include "catalog/publications.hpp"
#include "pg/hooks.hpp"

namespace ddlrepl::capture {

// Call this before a statement runs, while objects have the names that subscribers know.
void send_unseen_changes(const catalog::Publications& publications);

// What this session changes itself has an event of its own, or is meant to stay local. The first two say that it may
// have changed something, and the third records it before a commit.
void note_seen_statement();
void note_seen_change(ObjectAccessType access, const ObjectAddress& object);
void take_seen_changes_as_sent(bool statement_goes_on);

// If no publication captures, makes the next one that does start from the state that it finds.
void forget_facts_unless_captured(const catalog::Publications& publications);

}  // namespace ddlrepl::capture
