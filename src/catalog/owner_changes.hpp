// REASSIGN OWNED fires no event trigger, so a session that has not loaded the library runs it unseen. It takes all that
// a role owns, though. So ddlrepl remembers one object of each owner, its witness. When a witness turns out to have
// another owner, the statement goes ahead of the next event.
#pragma once

#include "catalog/publications.hpp"
#include "pg/hooks.hpp"

namespace ddlrepl::catalog {

// For the object access hook, whether or not the statement is captured.
void note_for_owners(ObjectAccessType access, const ObjectAddress& object);

// Forgets what has been noted in this subtransaction and in later ones.
void forget_noted_owners(SubTransactionId since);

// Sends the statements that nobody has seen, if there are any, with the changes of roles that they may need.
void send_owner_changes(const Publications& publications);

// Finds new witnesses where they are needed, and returns the events for those statements.
std::vector<core::Event> take_owner_changes(const Publications& publications);

// Does both, if this transaction has made that necessary or has asked for it.
void settle_owners_at_commit();
void look_at_owners_at_commit();

}  // namespace ddlrepl::catalog
