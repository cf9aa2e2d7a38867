#include "catalog/publications.hpp"

#include "pg/compat.hpp"
#include "pg/compat_listers.hpp"
#include "pg/relations.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"
#include "store/brought.hpp"
#include "store/extension.hpp"

namespace ddlrepl::catalog {
namespace {

bool stale = true;
Oid configuration = InvalidOid;

Publications load() {
  Publications result;
  const pg::OpenRelation catalog(PublicationRelationId, AccessShareLock);
  pg::Scan scan(catalog, InvalidOid, {}, nullptr);
  while (HeapTuple row = scan.next()) {
    const auto* stored = pg::form<Form_pg_publication>(row);
    Publication& publication = result.emplace_back();
    publication.oid = stored->oid;
    publication.name = NameStr(stored->pubname);
    publication.all_tables = stored->puballtables;
    publication.via_root = stored->pubviaroot;
    publication.inserts = stored->pubinsert;
    publication.updates = stored->pubupdate;
    publication.deletes = stored->pubdelete;
  }
  const pg::OpenRelation arguments(configuration, AccessShareLock);
  // The table may be that of an earlier version: decoding reads it as it was at that point of the stream.
  const auto flag = [&](HeapTuple row, int column, bool otherwise) {
    if (column > RelationGetNumberOfAttributes(arguments.get())) return otherwise;
    return DatumGetBool(arguments.field(row, column).value());
  };
  pg::Scan calls(arguments, InvalidOid, {}, HistoricSnapshotActive() ? nullptr : SnapshotSelf);
  while (HeapTuple row = calls.next()) {
    for (Publication& publication : result) {
      if (publication.name != NameStr(*DatumGetName(arguments.field(row, 1).value()))) continue;
      publication.captures = true;
      if (const pg::Field schemas = arguments.field(row, 2)) publication.schemas = pg::names_in_array(*schemas);
      publication.roles = flag(row, 3, false);
      publication.translates = flag(row, 4, false);
      publication.passwords = flag(row, 5, true);
      publication.share_events = flag(row, 6, false);
    }
  }
  return result;
}

}  // namespace

bool Publication::lists_schema(Oid schema) const {
  if (frozen_) return frozen_->count(schema) > 0;
  return pg::compat::is_lister_of_schema(oid, schema) && PG(pg::compat::publishes_schema(oid, schema));
}

bool Publication::lists(Oid table) const {
  return frozen_ ? frozen_->count(table) > 0
                 : PG(SearchSysCacheExists2(PUBLICATIONRELMAP, ObjectIdGetDatum(table), ObjectIdGetDatum(oid)));
}

Oid Publication::topmost_listed(Oid table) const {
  if (!all_tables && !frozen_ && !pg::compat::is_lister_of_table(oid, table)) return InvalidOid;
  const std::vector<Oid> line = pg::with_ancestors(table);
  const auto found = std::find_if(line.rbegin(), line.rend(), [&](Oid member) {
    return all_tables || lists(member) || lists_schema(PG(get_rel_namespace(member)));
  });
  return found == line.rend() ? InvalidOid : *found;
}

bool Publication::in_scope(const Place& place) const {
  return in_own_scope(place) || (place.whole.objectId >= FirstNormalObjectId && store::is_brought(oid, place.whole));
}

bool Publication::in_own_scope(const Place& place) const {
  if (all_tables) return true;
  if (OidIsValid(place.schema) &&
      (lists_schema(place.schema) || (!schemas.empty() && core::contains(schemas, pg::schema_name(place.schema)))))
    return true;
  return OidIsValid(place.table) && OidIsValid(topmost_listed(place.table));
}

bool Publication::covers(Oid table) const {
  return table >= FirstNormalObjectId && (all_tables || OidIsValid(topmost_listed(table))) && pg::is_table(table) &&
         PG(get_rel_persistence(table)) == RELPERSISTENCE_PERMANENT;
}

bool Publication::publishes(Oid table) const {
  return covers(table) && (via_root ? topmost_listed(table) == table : PG(get_rel_relkind(table)) == RELKIND_RELATION);
}

bool Publication::has_bridge() const { return all_tables || lists(store::bridge_table()); }

void Publication::freeze() {
  if (all_tables) return;
  const auto members = pg::oids(
      PG(list_concat(GetPublicationRelations(oid, PUBLICATION_PART_ROOT), pg::compat::published_schemas(oid))));
  frozen_.emplace(members.begin(), members.end());
}

std::shared_ptr<const Publications> publications() {
  static std::shared_ptr<const Publications> current;
  pg::on_catalog_change([](Oid relation) { stale |= !OidIsValid(relation) || relation == configuration; },
                        {PUBLICATIONOID});
  if (!store::installed()) return std::make_shared<Publications>();
  while (stale || current == nullptr) {
    current = nullptr;
    stale = false;
    configuration = store::own_relation("publications");
    current = std::make_shared<Publications>(load());
  }
  return current;
}

bool any_captures(const Publications& publications) {
  return std::any_of(publications.begin(), publications.end(), [](const Publication& p) { return p.captures; });
}

core::PublicationNames translating(const Publications& publications) {
  core::PublicationNames names;
  for (const Publication& publication : publications)
    if (publication.translates) names.push_back(publication.name);
  return names;
}

bool has_partial_scope(const Publications& publications) {
  return std::ranges::any_of(publications, &Publication::is_partial);
}

void publications_changed() {
  const Oid table = store::own_relation("publications");
  PG(CacheInvalidateRelcacheByRelid(table));
}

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

core::TableChange table_entry(Oid table, const Publications& publications) {
  core::TableChange entry{pg::name_of(table)};
  for (const Publication& publication : publications) {
    if (!publication.covers(table)) continue;
    entry.covered_by.push_back(publication.name);
    if (publication.publishes(table)) entry.published_by.push_back(publication.name);
  }
  return entry;
}

}  // namespace ddlrepl::catalog
