// The database's owner and privileges. Any database of the cluster can change them, so no statement is relied on. They
// are compared with what subscribers were last told, and the difference goes ahead of the next statement's event.
#pragma once

#include "catalog/publications.hpp"

namespace ddlrepl::catalog {

// Sends what has changed. `by_current_role` says that the statement which has just run has made those changes.
void send_database_changes(const Publications& publications, bool by_current_role = false);

// Takes the present state for sent, because it is meant to stay local or has been passed on.
void forget_database_changes(const Publications& publications);

}  // namespace ddlrepl::catalog
