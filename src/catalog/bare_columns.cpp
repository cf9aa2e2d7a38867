#include "catalog/bare_columns.hpp"

#include "catalog/definition.hpp"
#include "catalog/listings.hpp"
#include "pg/catalog_rows.hpp"
#include "pg/compat.hpp"
#include "pg/compat_listers.hpp"
#include "pg/sql.hpp"
#include "store/extension.hpp"

extern "C" {
#include "access/sysattr.h"
}

namespace ddlrepl::catalog {
namespace {

void add_roots(Oid table, std::set<Oid>& roots) {
  const std::vector<Oid> parents = parents_of(table);
  if (parents.empty()) roots.insert(table);
  for (Oid parent : parents) add_roots(parent, roots);
}

bool has_relatives(Oid table) {
  const auto* relation = pg::cached<Form_pg_class>(RELOID, table);
  return relation != nullptr && (relation->relhassubclass || !parents_of(table).empty());
}

// One statement may ask this for each of a thousand partitions.
core::Strings unsent_below(const Publication& publication, Oid root) {
  static auto* const known = new std::map<std::pair<Oid, Oid>, core::Strings>;  // Invalidations arrive until the end.
  const auto* relation = pg::cached<Form_pg_class>(RELOID, root);
  if (relation == nullptr || !relation->relhassubclass) return unsent_columns(publication, root);
  pg::on_catalog_change([](Oid) { known->clear(); }, {PUBLICATIONRELMAP});
  if (const auto found = known->find({publication.oid, root}); found != known->end()) return found->second;
  const std::vector<Oid> stored = store::tables_with_terms(publication.name);
  core::Strings unsent;
  for (Oid member : pg::with_descendants(root))
    if (PG(pg::compat::has_column_list(publication.oid, member)) || std::ranges::count(stored, member) > 0)
      core::add_all(unsent, unsent_columns(publication, member));
  return (*known)[{publication.oid, root}] = unsent;
}

bool reads_any(Oid table, AttrNumber generated, const core::Strings& columns) {
  for (const pg::CatalogRow& row : pg::catalog_rows(
           AttrDefaultRelationId, {{Anum_pg_attrdef_adrelid, table}, {Anum_pg_attrdef_adnum, generated}})) {
    const std::string tree = row.text(Anum_pg_attrdef_adbin);
    Bitmapset* read = nullptr;
    PG(pull_varattnos(static_cast<Node*>(stringToNode(tree.c_str())), 1, &read));
    for (const std::string& column : columns)
      if (PG(bms_is_member(get_attnum(table, column.c_str()) - FirstLowInvalidHeapAttributeNumber, read))) return true;
  }
  return false;
}

bool is_bare(const Publication& publication, Oid table, int column) {
  if (column <= 0 || !pg::is_table(table)) return false;
  return core::contains(bare_columns(publication, table),
                        pg::str(PG(get_attname(table, static_cast<AttrNumber>(column), true))));
}

bool depends_on_bare_column(const Publication& publication, const ObjectAddress& object) {
  return std::ranges::any_of(edges_from(object), [&](const FormData_pg_depend& edge) {
    return edge.refclassid == RelationRelationId && is_bare(publication, edge.refobjid, edge.refobjsubid);
  });
}

// An index that refuses no rows stays, and so does one that has a bare column only under INCLUDE.
bool is_withheld_index(const Publication& publication, Oid oid) {
  const std::optional<pg::CatalogRow> row = pg::cached_row(INDEXRELID, ObjectIdGetDatum(oid));
  const auto* index = row ? row->form<Form_pg_index>() : nullptr;
  if (index == nullptr || !(index->indisunique || index->indisexclusion)) return false;
  const int16* keys = index->indkey.values;
  if (std::any_of(keys, keys + index->indnkeyatts,
                  [&](int16 key) { return is_bare(publication, index->indrelid, key); }))
    return true;
  return (row->field(Anum_pg_index_indexprs) || row->field(Anum_pg_index_indpred)) &&
         depends_on_bare_column(publication, pg::relation_address(oid));
}

// An index that belongs to a constraint goes with it.
ObjectAddress droppable(const ObjectAddress& object) {
  const Oid constraint = pg::is_relation(object) ? PG(get_index_constraint(object.objectId)) : InvalidOid;
  return OidIsValid(constraint) ? ObjectAddress{ConstraintRelationId, constraint, 0} : object;
}

int place_in_order(const ObjectAddress& object) {
  if (object.classId == ConstraintRelationId)
    return pg::cached<Form_pg_constraint>(CONSTROID, object.objectId)->contype == CONSTRAINT_FOREIGN ? 0 : 1;
  return object.objectSubId != 0 ? 2 : PG(get_rel_relkind(object.objectId)) == RELKIND_SEQUENCE ? 3 : 1;
}

core::Strings removal_from_column(const ObjectAddress& object) {
  const std::optional<pg::CatalogRow> row = pg::row_of(object);
  if (!row) return {};
  const auto* column = row->form<Form_pg_attribute>();
  const std::string alter = "ALTER TABLE " + pg::qualified(pg::name_of(object.objectId)) + " ALTER COLUMN " +
                            pg::identifier(NameStr(column->attname));
  core::Strings statements;
  if (column->attidentity != '\0' && !PG(get_rel_relispartition(object.objectId)))
    statements.push_back(alter + " DROP IDENTITY IF EXISTS");
  if (column->atthasdef && column->attgenerated == '\0') statements.push_back(alter + " DROP DEFAULT");
  statements.push_back(alter + " DROP NOT NULL");
  return statements;
}

}  // namespace

core::Strings bare_columns(const Publication& publication, Oid table) {
  if (pg::compat::kMajor < 15 || !publication.is_partial() || !store::is_current()) return {};
  std::set<Oid> roots;
  add_roots(table, roots);
  core::Strings unsent;
  for (Oid root : roots) core::add_all(unsent, unsent_below(publication, root));
  if (unsent.empty()) return {};
  core::Strings bare;
  for (const pg::CatalogRow& row : pg::column_rows(table))
    if (const auto* column = row.form<Form_pg_attribute>(); column->attgenerated == '\0'
                                                                ? core::contains(unsent, NameStr(column->attname))
                                                                : reads_any(table, column->attnum, unsent))
      bare.emplace_back(NameStr(column->attname));
  return bare;
}

bool is_withheld(const Publication& publication, const ObjectAddress& object) {
  if (pg::compat::kMajor < 15 || !publication.is_partial()) return false;
  if (object.classId == ConstraintRelationId) {
    const auto* constraint = pg::cached<Form_pg_constraint>(CONSTROID, object.objectId);
    if (constraint == nullptr) return false;
    return constraint->contype != CONSTRAINT_FOREIGN && OidIsValid(constraint->conindid)
               ? is_withheld_index(publication, constraint->conindid)
               : depends_on_bare_column(publication, object);
  }
  if (object.classId != RelationRelationId) return false;
  if (object.objectSubId != 0) return is_bare(publication, object.objectId, object.objectSubId);
  return PG(get_rel_relkind(object.objectId)) == RELKIND_SEQUENCE ? depends_on_bare_column(publication, object)
                                                                  : is_withheld_index(publication, object.objectId);
}

// The terms of a table's relatives count too, and so do those of the tables that its foreign keys refer to.
std::vector<const Publication*> possible_withholders(Oid table, const Publications& publications) {
  std::set<Oid> tables{table};
  for (const pg::CatalogRow& row : pg::catalog_rows(ConstraintRelationId, {{Anum_pg_constraint_conrelid, table}}))
    if (const Oid referenced = row.form<Form_pg_constraint>()->confrelid) tables.insert(referenced);
  const bool any_has_relatives = std::ranges::any_of(tables, has_relatives);
  core::PublicationNames with_terms;
  if (!any_has_relatives)
    for (Oid one : tables) core::add_all(with_terms, store::publications_with_terms(one));
  std::vector<const Publication*> found;
  for (const Publication& publication : publications) {
    const auto is_listed = [&](Oid one) { return pg::compat::is_lister_of_table(publication.oid, one); };
    if (publication.is_partial() &&
        (any_has_relatives || core::contains(with_terms, publication.name) || std::ranges::any_of(tables, is_listed)))
      found.push_back(&publication);
  }
  return found;
}

std::vector<ObjectAddress> withheld_of(const Publication& publication, Oid table) {
  std::vector<ObjectAddress> objects;
  for (const std::string& column : bare_columns(publication, table))
    objects.push_back({RelationRelationId, table, PG(get_attnum(table, column.c_str()))});
  if (objects.empty()) return objects;
  std::set<std::pair<Oid, Oid>> seen;
  for (const FormData_pg_depend& edge : edges_to(RelationRelationId, table)) {
    const ObjectAddress object = droppable({edge.classid, edge.objid, 0});
    if (edge.objsubid == 0 && seen.emplace(object.classId, object.objectId).second &&
        is_withheld(publication, object) && publication.in_scope(place_of(object).value_or(Place{})))
      objects.push_back(object);
  }
  std::ranges::stable_sort(objects, {}, place_in_order);
  return objects;
}

// What a table has only from its parent goes when the parent's does.
core::Strings removal_of(const ObjectAddress& withheld) {
  if (withheld.objectSubId != 0) return removal_from_column(withheld);
  if (withheld.classId == ConstraintRelationId) {
    const auto* constraint = pg::cached<Form_pg_constraint>(CONSTROID, withheld.objectId);
    if (constraint->contype == 'n' || !constraint->conislocal || OidIsValid(constraint->conparentid)) return {};
    return {"ALTER TABLE IF EXISTS " + pg::qualified(pg::name_of(constraint->conrelid)) +
            " DROP CONSTRAINT IF EXISTS " + pg::identifier(NameStr(constraint->conname))};
  }
  const std::string name = pg::qualified(pg::name_of(withheld.objectId));
  if (PG(get_rel_relkind(withheld.objectId)) == RELKIND_SEQUENCE) return {"DROP SEQUENCE IF EXISTS " + name};
  return PG(get_rel_relispartition(withheld.objectId)) ? core::Strings()
                                                       : core::Strings{"DROP INDEX IF EXISTS " + name};
}

std::vector<Oid> family_of(Oid table) {
  std::set<Oid> roots;
  add_roots(table, roots);
  std::vector<Oid> family;
  std::set<Oid> seen;
  for (Oid root : roots)
    for (Oid member : pg::with_descendants(root))
      if (pg::is_table(member) && seen.insert(member).second) family.push_back(member);
  return family;
}

}  // namespace ddlrepl::catalog
