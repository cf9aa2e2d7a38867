#include "pg/compat_listers.hpp"

#include "pg/catalog_rows.hpp"

extern "C" {
#include "catalog/pg_publication_rel.h"
#if PG_VERSION_NUM >= 150000
#include "catalog/pg_publication_namespace.h"
#endif
}

namespace ddlrepl::pg::compat {
namespace {

using Listers = std::set<Oid>;

bool is_stale = false;

// A change to any relation may give a table other ancestors or another schema.
void forget(Oid) { is_stale = true; }

#if PG_VERSION_NUM >= 150000
void listen_to_changes() { on_catalog_change(forget, {PUBLICATIONRELMAP, PUBLICATIONNAMESPACEMAP}); }

Listers read_for_schema(Oid schema) {
  Listers listers;
  for (const CatalogRow& row :
       catalog_rows(PublicationNamespaceRelationId, {{Anum_pg_publication_namespace_pnnspid, schema}}))
    listers.insert(row.form<Form_pg_publication_namespace>()->pnpubid);
  return listers;
}
#else
void listen_to_changes() { on_catalog_change(forget, {PUBLICATIONRELMAP}); }
Listers read_for_schema(Oid) { return {}; }
#endif

Listers read_for_table(Oid table) {
  Listers listers;
  for (Oid member : with_ancestors(table)) {
    listers.merge(read_for_schema(PG(get_rel_namespace(member))));
    for (const CatalogRow& row : catalog_rows(PublicationRelRelationId, {{Anum_pg_publication_rel_prrelid, member}}))
      listers.insert(row.form<Form_pg_publication_rel>()->prpubid);
  }
  return listers;
}

// An invalidation that arrives during the reading counts against what was read, at the next call.
bool is_lister(Oid publication, Oid catalog, Oid object) {
  static auto& known =
      *new std::map<std::pair<Oid, Oid>, Listers>;  // never destroyed: the process may exit at any point
  if (known.empty()) listen_to_changes();
  if (std::exchange(is_stale, false)) known.clear();
  auto entry = known.find({catalog, object});
  if (entry == known.end()) {
    Listers listers = catalog == NamespaceRelationId ? read_for_schema(object) : read_for_table(object);
    entry = known.emplace(std::pair(catalog, object), std::move(listers)).first;
  }
  return entry->second.contains(publication);
}

}  // namespace

bool is_lister_of_schema(Oid publication, Oid schema) { return is_lister(publication, NamespaceRelationId, schema); }

bool is_lister_of_table(Oid publication, Oid table) { return is_lister(publication, RelationRelationId, table); }

}  // namespace ddlrepl::pg::compat
