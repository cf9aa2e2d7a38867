// The entries that ddlrepl makes in a publication. None sends more than the DBA last allowed.
#pragma once

#include "catalog/publications.hpp"
#include "store/listings.hpp"

namespace ddlrepl::catalog {

using store::Terms;

// Those on which the table's rows are sent. If they are not sent at present, those on which they would be again.
Terms terms_of(const Publication& publication, Oid table);

// The columns whose values the publication does not send. Subscribers compute the generated ones, which do not count.
core::Strings unsent_columns(const Publication& publication, Oid table);

// Makes the publication send a table that it covers, or is to cover, on these terms.
void set_terms(const Publication& publication, Oid table, const Terms& terms);

// Adds a table of one of the publication's `schemas` to it, unless the DBA has taken it out.
void adopt(const Publication& publication, Oid table);

// The same for a table that is new or has a new parent. What its relatives do not send, it does not send either.
void adopt_among_relatives(const Publication& publication, Oid table);

// Takes a table out that has left those schemas or is about to become unlogged, and remembers its terms.
void release(const Publication& publication, Oid table);

// Makes the publication carry the bridge table, with a filter for its own copies of events where the server has those.
void list_bridge(const Publication& publication, bool is_updating_ddlrepl = false);
void unlist_bridge(const Publication& publication);

// Fails unless the publication leaves these columns out, which another entry or option of it may keep it from doing.
void require_hidden(const Publication& publication, Oid table, const core::Strings& columns);

// Fails if a hidden column would make the server refuse the table's updates and deletes.
void require_visible_identity(const Publication& publication, Oid table);

// The logged tables of the publication's `schemas`, with parents before their partitions.
std::vector<Oid> tables_in_schemas_of(const Publication& publication);

// Those of them whose rows it does not carry.
std::vector<Oid> tables_without_rows(const Publication& publication);

}  // namespace ddlrepl::catalog
