// Work that an apply worker has had to put off, because of transactions that it applies before they commit: prepared
// ones, and those that a parallel worker applies. It is done just before a later commit.
#pragma once

#include "pg/server.hpp"

namespace ddlrepl::subscription {

void watch_commits();

// Lets the table take this transaction's rows for now. At the commit it is emptied, and its copy begins.
void copy_at_commit(Oid table);

// Whether a table counts as ready although it is still to be copied.
bool is_copy_wanted();

}  // namespace ddlrepl::subscription
