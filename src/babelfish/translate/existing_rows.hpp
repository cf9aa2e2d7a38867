// What a translated statement has to know about the rows and sequences that are there.
#pragma once

#include "core/translated_piece.hpp"
#include "pg/error.hpp"

namespace ddlrepl::translate {

// Finds out what a new column holds. If all rows have one value, that becomes the piece's fill. Returns false if they
// differ, so that the rows have to be sent again.
bool find_fill(Oid table, core::Piece& column);

// The value that a sequence gives next.
std::string next_value(Oid sequence);

// In T-SQL 'a ' may reference 'a', and in PostgreSQL it may not. This makes a new foreign key NOT VALID if its columns
// hold such strings, so that the subscriber does not stop at rows that the publisher has accepted.
void allow_for_trailing_blanks(core::Piece& foreign_key);

}  // namespace ddlrepl::translate
