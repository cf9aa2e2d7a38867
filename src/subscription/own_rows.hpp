// Keeps rows that only this subscriber has from being lost unasked, when the publisher sends a table's rows again.
#pragma once

#include "core/names.hpp"
#include "pg/error.hpp"

namespace ddlrepl::subscription {

// Call this before the table is emptied; it must store rows itself. The event that ends the rows stops replay unless
// each row that is here now has come again. Rows are known by these columns, and without any they are only counted.
void expect_rows_back(Oid table, const core::Strings& key);

// Stops replay, because the table has rows that are not the publisher's and are about to be replaced.
[[noreturn]] void refuse_loss_of_rows(Oid table, const std::string& why);

}  // namespace ddlrepl::subscription
