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

}  // namespace ddlrepl::translate
