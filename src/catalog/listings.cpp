#include "catalog/listings.hpp"

extern "C" {
#include "catalog/partition.h"
}

namespace ddlrepl::catalog {

Oid published_as(const Publication& publication, Oid table) {
  if (publication.via_root && PG(get_rel_relispartition(table)))
    for (Oid ancestor : pg::oids(PG(get_partition_ancestors(table))))
      if (publication.publishes(ancestor)) return ancestor;
  return table;
}

pg::compat::Listing listing_for(const Publication& publication, Oid table) {
  if (publication.all_tables) return {};
  return pg::compat::listing_of(publication.oid, published_as(publication, table));
}

}  // namespace ddlrepl::catalog
