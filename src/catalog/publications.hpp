// Publications, and the scope that each gives to capture.
#pragma once

#include "catalog/objects.hpp"
#include "pg/compat_rows.hpp"

namespace ddlrepl::catalog {

struct Publication {
  Oid oid = InvalidOid;
  std::string name{};
  bool all_tables = false;
  bool via_root = false;
  bool inserts = false;
  bool updates = false;
  bool deletes = false;
  bool captures = false;  // ddlrepl.publish was called; the rest are its arguments
  bool roles = false;
  bool translates = false;
  bool passwords = true;
  bool share_events = false;
  core::Strings schemas{};

  bool is_partial() const { return captures && !all_tables; }
  bool in_scope(const Place& place) const;
  bool in_own_scope(const Place& place) const;  // and not only because something there has needed it
  bool lists(Oid table) const;                  // by its name
  bool lists_schema(Oid schema) const;
  bool covers(Oid table) const;     // it carries the table's rows
  bool publishes(Oid table) const;  // under the table's own name
  bool has_bridge() const;
  bool carries_database() const { return (all_tables || roles) && !translates; }  // its owner and privileges

  // Keeps today's scope for questions about objects that are about to be dropped.
  void freeze();

 private:
  Oid topmost_listed(Oid table) const;
  std::optional<std::set<Oid>> frozen_{};
};

using Publications = std::vector<Publication>;

// All publications of this database. The list stays valid, but not current, while it is held.
std::shared_ptr<const Publications> publications();

bool any_captures(const Publications& publications);

// The names of those that feed stock PostgreSQL from Babelfish.
core::PublicationNames translating(const Publications& publications);

// Whether a publication that captures covers less than the whole database.
bool has_partial_scope(const Publications& publications);

// Tells every session that ddlrepl.publications has changed.
void publications_changed();

// The table under whose name the publication sends the rows of a table that it covers.
Oid published_as(const Publication& publication, Oid table);

// The column list and the row filter that apply to the table's rows.
pg::compat::Listing listing_for(const Publication& publication, Oid table);

// A table's entry in an event, with the publications that carry it now.
core::TableChange table_entry(Oid table, const Publications& publications);

}  // namespace ddlrepl::catalog
