// The table ddlrepl.listings: what the DBA has said about a publication's table, where the server does not keep it.
#pragma once

#include "core/names.hpp"
#include "pg/error.hpp"

namespace ddlrepl::store {

// The terms on which a publication sends a table's rows.
struct Terms {
  core::Strings unsent{};     // columns
  std::string row_filter{};   // as SQL
  bool adds_columns = false;  // ddlrepl.hide_columns has set them, so that new columns are sent.
  bool is_taken_out = false;  // ddlrepl must not add the table to the publication by itself.

  bool is_whole() const { return unsent.empty() && row_filter.empty() && !is_taken_out; }
};

// If the columns have been changed while capture was off, each counts as unsent from the first one that is not in its
// old place.
std::optional<Terms> stored_terms(const std::string& publication, Oid table);

// Terms that leave nothing out are not stored.
void store_terms(const std::string& publication, Oid table, const Terms& terms);

std::vector<Oid> tables_with_terms(const std::string& publication);
core::PublicationNames publications_with_terms(Oid table);
bool has_any_terms();

}  // namespace ddlrepl::store
