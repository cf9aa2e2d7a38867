#include "capture/bringing.hpp"

#include "catalog/changes.hpp"
#include "catalog/object_definition.hpp"
#include "catalog/outbox.hpp"
#include "catalog/scopes.hpp"
#include "pg/catalog_rows.hpp"
#include "pg/sql.hpp"
#include "rows/sending.hpp"
#include "rows/views.hpp"
#include "statements/locks.hpp"
#include "store/brought.hpp"
#include "store/extension.hpp"

namespace ddlrepl::capture {
namespace {

// Replay must not have more privileges than an object's owner, whose code the definition may call. What the owner could
// not have created, a superuser has.
Oid author_of(const ObjectAddress& object) {
  const std::optional<pg::CatalogRow> row = pg::row_of(object);
  const Oid schema = catalog::schema_of(object);
  if (!row || object.classId == NamespaceRelationId || object.classId == ExtensionRelationId)
    return store::extension_owner();
  const Oid owner = DatumGetObjectId(row->field(PG(get_object_attnum_owner(object.classId))).value_or(0));
  const Datum privilege = pg::to_text("CREATE");
  const bool may_create = DatumGetBool(PG(
      DirectFunctionCall3(has_schema_privilege_id_id, ObjectIdGetDatum(owner), ObjectIdGetDatum(schema), privilege)));
  const bool is_untrusted = object.classId == ProcedureRelationId &&
                            !pg::cached<Form_pg_language>(LANGOID, row->form<Form_pg_proc>()->prolang)->lanpltrusted;
  return may_create && !is_untrusted ? owner : store::extension_owner();
}

void send_to(const catalog::Publication& publication, core::Event& event) {
  event.context.publications = {publication.name};
  catalog::send(event, *catalog::publications());
}

void send_definition(const catalog::Publication& publication, const ObjectAddress& object) {
  const core::ObjectOutcome account = catalog::account_of_existing(object);
  core::Event event = catalog::start_bookkeeping(
      "definition of " + account.label(),
      core::TableUpdate{.steps = catalog::qualified_steps(catalog::define_object(object)), .defines = account});
  event.role_name = pg::role_name(author_of(object));
  event.context.settings["check_function_bodies"] = "off";
  send_to(publication, event);
}

void send_rows_of_view(const catalog::Publication& publication, Oid view) {
  if (PG(get_rel_relkind(view)) != RELKIND_MATVIEW || !pg::cached<Form_pg_class>(RELOID, view)->relispopulated) return;
  const auto publications = catalog::publications();
  const core::QualifiedName name = pg::name_of(view);
  if (!rows::may_send_view_rows(view, *publications))
    return pg::report(WARNING,
                      {.sqlstate = ERRCODE_WARNING,
                       .text = "materialized view " + pg::quoted(name.text()) + " cannot be read on subscribers yet",
                       .hint = "Refresh it once they have copied its tables."});
  core::Event event =
      catalog::start_event("REFRESH MATERIALIZED VIEW", "REFRESH MATERIALIZED VIEW " + pg::qualified(name));
  const catalog::Subject subject =
      catalog::subject_for(pg::relation_address(view), core::Action::changed, *publications);
  auto& change = event.context.body.emplace<core::SchemaChange>();
  change.objects = {subject.object};
  change.filled_view = name;
  send_to(publication, event);
  rows::Shipment{.view = view}.send(event, *publications);
}

void send_all(const catalog::Publication& publication, const Objects& objects) {
  for (const ObjectAddress& object : objects) {
    const pg::Scratch scratch;
    if (!publication.in_own_scope(catalog::place_of(object).value_or(catalog::Place{})))
      store::note_brought(publication.oid, object);
    send_definition(publication, object);
    if (pg::is_relation(object)) send_rows_of_view(publication, object.objectId);
  }
}

// The definition of the `entering` table brings its parts, such as the sequences of its columns.
void bring(const catalog::Publication& publication, const std::function<void(Needs&)>& collect,
           Oid entering = InvalidOid) {
  if (!publication.is_partial() || !store::is_current()) return;
  Objects objects;
  statements::lock_definitions([&] {
    Needs needs(publication, [&](const catalog::Place& place) {
      return publication.in_scope(place) || (OidIsValid(entering) && place.table == entering);
    });
    collect(needs);
    return objects = needs.take();
  });
  send_all(publication, objects);
}

// No publication takes its rows, so it does not join one as other tables do.
void bring_unlogged_table(const catalog::Publication& publication, const catalog::Place& place) {
  const ObjectAddress table = pg::relation_address(place.table);
  if (publication.in_scope(place) || PG(get_rel_relkind(place.table)) != RELKIND_RELATION ||
      PG(get_rel_persistence(place.table)) != RELPERSISTENCE_UNLOGGED)
    return;
  const auto collect = [&](Needs& needs) {
    needs.add({NamespaceRelationId, place.schema, 0});
    needs.add_uses_of_parts(table);
  };
  bring(publication, collect, place.table);
  send_definition(publication, table);
}

// The server reports a column's default by its table.
std::optional<catalog::Place> place_of_changed(const ObjectAddress& object) {
  return catalog::place_of(object.classId == AttrDefaultRelationId ? pg::relation_address(object.objectId) : object);
}

bool is_used_in_scope(const catalog::Publication& publication, const ObjectAddress& object) {
  return std::ranges::any_of(catalog::edges_to(object.classId, object.objectId), [&](const FormData_pg_depend& edge) {
    const ObjectAddress user{edge.classid, edge.objid, 0};
    if (edge.deptype == DEPENDENCY_INTERNAL) return is_used_in_scope(publication, user);
    const auto place =
        catalog::place_of(edge.classid == AttrDefaultRelationId ? catalog::column_of_default(edge.objid) : user);
    return edge.deptype == DEPENDENCY_NORMAL && place && publication.in_scope(*place);
  });
}

}  // namespace

void survey_needs(const catalog::Publication& publication) {
  if (publication.is_partial()) store::reset_brought(publication.oid, needed_by_scope(publication));
}

void keep_needs_in_scope(const catalog::Publication& publication) {
  for (const ObjectAddress& object : needed_by_scope(publication))
    if (!store::is_brought(publication.oid, object)) store::note_brought(publication.oid, object);
}

void survey_unknown_needs(const catalog::Publications& publications) {
  if (!catalog::has_partial_scope(publications) || !store::is_current()) return;
  const std::set<Oid> surveyed = store::publications_that_know_brought();
  for (const catalog::Publication& publication : publications)
    if (!surveyed.contains(publication.oid)) survey_needs(publication);
}

void bring_needs_of(const Objects& objects, const catalog::Publications& publications) {
  std::set<Oid> concerned;
  for (const ObjectAddress& object : objects)
    if (const auto place = place_of_changed(object))
      for (const catalog::Publication* publication : catalog::capturers_of(*place, publications))
        concerned.insert(publication->oid);
  for (const catalog::Publication& publication : publications) {
    if (!concerned.contains(publication.oid)) continue;
    bring(publication, [&](Needs& needs) {
      std::set<std::tuple<Oid, Oid, int32>> seen;
      for (const ObjectAddress& object : objects) {
        const int32 column = object.classId == AttrDefaultRelationId ? object.objectSubId : 0;
        if (!seen.emplace(object.classId, object.objectId, column).second) continue;
        const auto place = place_of_changed(object);
        if (!place || catalog::is_local(*place) || !publication.in_scope(*place)) continue;
        needs.add_uses_of(object);
        if (!publication.in_own_scope(*place)) needs.add({NamespaceRelationId, place->schema, 0});
      }
    });
  }
}

void bring_needs_of_table(Oid table, const catalog::Publication& publication) {
  bring(publication, [&](Needs& needs) { needs.add_uses_of_parts(pg::relation_address(table)); });
}

void prepare_move(const ObjectAddress& object, const std::string& schema, const catalog::Publications& publications) {
  const std::optional<catalog::Place> place = catalog::place_of(object);
  if (!place || !statements::Locks::may_change(object)) return;
  for (const catalog::Publication& publication : publications) {
    if (!publication.is_partial() || !store::is_current()) continue;
    const bool is_in_afterwards = publication.in_own_scope({pg::find_schema(schema)});
    if (pg::is_relation(object) && pg::is_table(object.objectId)) {
      if (is_in_afterwards) bring_unlogged_table(publication, *place);
      continue;
    }
    if (is_in_afterwards) bring(publication, [&](Needs& needs) { needs.add(object); });
    if (!is_in_afterwards && publication.in_own_scope(*place) && is_used_in_scope(publication, object))
      store::note_brought(publication.oid, place->whole);
    if (is_in_afterwards) store::forget_brought(publication.oid, place->whole);
  }
}

NewSchemas::NewSchemas(catalog::Publication publication, std::vector<Oid> schemas)
    : publication_(std::move(publication)),
      schemas_(std::move(schemas)),
      needs_(publication_, [this](const catalog::Place& place) { return subscribers_have(place); }) {}

bool NewSchemas::subscribers_have(const catalog::Place& place) const {
  return store::is_brought(publication_.oid, place.whole) ||
         (std::ranges::count(schemas_, place.schema) == 0 && publication_.in_own_scope(place));
}

void NewSchemas::send_what_tables_need() {
  for (Oid schema : schemas_) {
    needs_.add({NamespaceRelationId, schema, 0});
    for (const ObjectAddress& object : objects_in_schema(schema))
      if (pg::is_relation(object) && publication_.covers(object.objectId)) needs_.add_uses_of_parts(object);
  }
  send_all(publication_, needs_.take());
}

void NewSchemas::send_the_rest() {
  core::Strings default_privileges;
  for (Oid schema : schemas_) {
    for (const ObjectAddress& object : objects_in_schema(schema)) needs_.add(object);
    core::add_all(default_privileges, catalog::define_default_privileges(schema));
  }
  send_all(publication_, needs_.take());
  if (default_privileges.empty()) return;
  core::Event event = catalog::start_bookkeeping(
      "default privileges in new schemas", core::TableUpdate{.steps = catalog::qualified_steps(default_privileges)});
  send_to(publication_, event);
}

}  // namespace ddlrepl::capture
