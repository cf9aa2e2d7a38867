// Column lists and row filters, as they apply to a table's rows.
#pragma once

#include "catalog/publications.hpp"
#include "pg/compat_rows.hpp"

namespace ddlrepl::catalog {

// The table under whose name the publication sends the rows of a table that it covers.
Oid published_as(const Publication& publication, Oid table);

pg::compat::Listing listing_for(const Publication& publication, Oid table);

}  // namespace ddlrepl::catalog
