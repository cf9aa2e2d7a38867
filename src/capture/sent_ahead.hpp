// The rows of CREATE TABLE AS are logged while it runs, so a plain definition of its table goes ahead of them.
#pragma once

#include "capture/statement.hpp"

namespace ddlrepl::capture {

// Call this as soon as the table has been created. The statement then needs no other event.
void send_table_ahead(SchemaStatement& statement, Oid table);

// After the rows of SELECT INTO, Babelfish adds an IDENTITY column or the default of a ROWVERSION column. If it has,
// the table is sent once more.
void replace_table_sent_ahead(SchemaStatement& statement);

}  // namespace ddlrepl::capture
