#include "catalog/listings.hpp"

namespace ddlrepl::catalog {

Oid published_as(const Publication& publication, Oid table) {
  if (publication.via_root)
    for (Oid ancestor : pg::ancestors_of(table))
      if (publication.publishes(ancestor)) return ancestor;
  return table;
}

pg::compat::Listing listing_for(const Publication& publication, Oid table) {
  if (publication.all_tables) return {};
  return pg::compat::listing_of(publication.oid, published_as(publication, table));
}

}  // namespace ddlrepl::catalog
