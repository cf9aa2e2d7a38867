#include "capture/needs.hpp"

#include "pg/catalog_rows.hpp"
#include "pg/compat.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"
#include "statements/names.hpp"
#include "store/extension.hpp"

extern "C" {
#include "catalog/pg_publication_rel.h"
}

namespace ddlrepl::capture {
namespace {

// What is created along with another object stands for that one: an array type for its element, a function for its
// extension.
ObjectAddress maker_of(const ObjectAddress& object) {
  for (const FormData_pg_depend& edge : catalog::edges_from(object)) {
    const bool is_own_column = edge.refclassid == object.classId && edge.refobjid == object.objectId;
    if ((edge.deptype == DEPENDENCY_INTERNAL || edge.deptype == DEPENDENCY_EXTENSION) && edge.objsubid == 0 &&
        !is_own_column)
      return maker_of({edge.refclassid, edge.refobjid, 0});
  }
  return {object.classId, object.objectId, 0};
}

bool is_part(const FormData_pg_depend& edge) {
  const bool is_table = edge.classid == RelationRelationId && pg::is_table(edge.objid);
  return (edge.deptype == DEPENDENCY_AUTO || edge.deptype == DEPENDENCY_INTERNAL) && !is_table && edge.objsubid == 0 &&
         edge.classid != PublicationRelRelationId;
}

// A body that is not valid SQL mentions nothing.
std::vector<core::Mention> mentions_in(const std::string& body) {
  const pg::Swap<int> quiet(client_min_messages, ERROR);
  try {
    return core::mentions_in(body, pg::scan(body));
  } catch (const pg::Error& error) {
    if (ERRCODE_TO_CATEGORY(error.data().sqlerrcode) == ERRCODE_OPERATOR_INTERVENTION) throw;
    return {};
  }
}

}  // namespace

void Needs::add(const ObjectAddress& part) {
  if (part.objectId < FirstNormalObjectId) return;
  const ObjectAddress object = maker_of(part);
  const std::optional<catalog::Place> place = catalog::place_of(object);
  if (!place || object.objectId < FirstNormalObjectId || catalog::is_local(*place) || subscribers_have_(*place) ||
      !seen_.emplace(object.classId, object.objectId).second)
    return;
  if (OidIsValid(place->table)) {
    const bool is_in_scope = publication_.in_own_scope(*place);
    const bool is_sequence = pg::is_relation(object) && PG(get_rel_relkind(object.objectId)) == RELKIND_SEQUENCE;
    const bool is_whole = pg::is_relation(object) && object.objectId == place->table;
    if (is_whole ? (!is_in_scope && !is_sequence) || publication_.covers(place->table) : !is_sequence || is_in_scope)
      return;
  }
  if (object.classId == ExtensionRelationId && object.objectId == PG(get_extension_oid("ddlrepl", true))) return;
  add({NamespaceRelationId, place->schema, 0});
  if (object.classId != NamespaceRelationId) add_uses_of_parts(object);
  found_.push_back(object);
}

// A table that a publication lists does not make its schema a part of the scope.
void Needs::add_uses_of(const ObjectAddress& object) {
  PG(check_stack_depth());
  for (const ObjectAddress& used : catalog::dependencies_of(object))
    if (used.classId != NamespaceRelationId) add(used);
  if (object.classId == ProcedureRelationId) add_functions_called_by(object.objectId);
}

void Needs::add_uses_of_parts(const ObjectAddress& object) {
  add_uses_of(object);
  for (const FormData_pg_depend& edge : catalog::edges_to(object.classId, object.objectId))
    if (is_part(edge) && (edge.classid != object.classId || edge.objid != object.objectId))
      add_uses_of_parts({edge.classid, edge.objid, 0});
}

// The server does not record what a body that is written as a string calls. Subscribers fire no triggers.
void Needs::add_functions_called_by(Oid function) {
  const std::optional<pg::CatalogRow> row = pg::cached_row(PROCOID, ObjectIdGetDatum(function));
  const auto* form = row ? row->form<Form_pg_proc>() : nullptr;
  if (form == nullptr || form->prolang == ClanguageId || form->prolang == INTERNALlanguageId ||
      form->prorettype == TRIGGEROID)
    return;
  for (const core::Mention& mention : mentions_in(row->text(Anum_pg_proc_prosrc))) {
    if (mention.use != core::Mention::Use::call) continue;
    const std::vector<Oid> schemas = mention.schema.empty() ? std::vector{form->pronamespace, pg::find_schema("public")}
                                                            : std::vector{pg::find_schema(mention.schema)};
    for (const ObjectAddress& called : statements::objects_named(core::NameKind::function, mention.name, schemas))
      add(called);
  }
}

Objects objects_in_schema(Oid schema) {
  Objects objects;
  for (const FormData_pg_depend& edge : catalog::edges_to(NamespaceRelationId, schema))
    if (edge.deptype == DEPENDENCY_NORMAL) objects.push_back({edge.classid, edge.objid, 0});
  std::ranges::sort(objects, {}, &ObjectAddress::objectId);
  return objects;
}

std::vector<Oid> schemas_of(const catalog::Publication& publication) {
  std::vector<Oid> schemas = pg::oids(PG(pg::compat::published_schemas(publication.oid)));
  for (const std::string& name : publication.schemas)
    if (const Oid schema = pg::find_schema(name); OidIsValid(schema) && !publication.lists_schema(schema))
      schemas.push_back(schema);
  return schemas;
}

std::vector<Oid> tables_of(const catalog::Publication& publication) {
  std::set<std::pair<std::size_t, Oid>> by_depth;
  for (const std::string& oid : pg::query_column("SELECT oid FROM pg_class WHERE relkind IN ('r', 'p')"))
    if (const Oid table = pg::to_oid(oid);
        publication.covers(table) && !store::is_own_schema(PG(get_rel_namespace(table))))
      by_depth.emplace(pg::ancestors_of(table).size(), table);
  std::vector<Oid> tables;
  tables.reserve(by_depth.size());
  for (const auto& entry : by_depth) tables.push_back(entry.second);
  return tables;
}

Objects needed_by_scope(const catalog::Publication& publication) {
  Needs needs(publication, [&](const catalog::Place& place) { return publication.in_own_scope(place); });
  Objects objects;
  for (Oid table : tables_of(publication)) objects.push_back(pg::relation_address(table));
  for (Oid schema : schemas_of(publication))
    for (const ObjectAddress& object : objects_in_schema(schema))
      if (!pg::is_relation(object) || !publication.covers(object.objectId)) objects.push_back(object);
  for (const ObjectAddress& object : objects) {
    const pg::Scratch scratch;
    const ObjectAddress maker = maker_of(object);
    maker.classId == ExtensionRelationId ? needs.add(maker) : needs.add_uses_of_parts(object);
  }
  return needs.take();
}

}  // namespace ddlrepl::capture
