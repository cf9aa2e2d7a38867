#include "catalog/subjects.hpp"

#include "catalog/bare_columns.hpp"
#include "catalog/identity.hpp"
#include "catalog/scopes.hpp"
#include "pg/relations.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"

namespace ddlrepl::catalog {
namespace {

bool is_invalid_index(const ObjectAddress& address) {
  return pg::is_relation(address) && PG(get_rel_relkind(address.objectId)) == RELKIND_INDEX &&
         !PG(get_index_isvalid(address.objectId));
}

}  // namespace

Subject subject_for(const ObjectAddress& address, core::Action action, const Publications& publications) {
  Subject subject{address};
  if (!OidIsValid(address.objectId)) return subject;
  auto place = place_of(address);
  if (!place && action != core::Action::created && address.classId == TypeRelationId &&
      PG(SearchSysCacheExists1(TYPEOID, ObjectIdGetDatum(address.objectId))))
    place = Place{schema_of(address)};  // a statement may name an array or row type, or a T-SQL table type
  if (!place) return subject;
  subject.exists = true;
  subject.place = *place;
  subject.invalid = action != core::Action::created && is_invalid_index(address);
  subject.local = is_local(*place) || (action == core::Action::changed && subject.invalid);
  if (subject.local) return subject;
  subject.object = describe(address, *place, action);
  for (const Publication* publication : capturers_of(*place, publications))
    if (address.objectSubId != 0 || !is_withheld(*publication, address)) subject.audience.push_back(publication->name);
  return subject;
}

std::vector<Subject> subjects_for(const std::vector<ObjectAddress>& addresses, core::Action action,
                                  const Publications& publications) {
  std::vector<Subject> subjects;
  std::set<std::pair<Oid, Oid>> seen;
  for (const ObjectAddress& address : addresses) {
    if (address.objectSubId != 0 || !seen.emplace(address.classId, address.objectId).second) continue;
    Subject subject = subject_for(address, action, publications);
    if (subject.exists) subjects.push_back(std::move(subject));
  }
  return subjects;
}

void hide_from_others(const Subject& subject, const Publications& publications, HiddenByPublication& hidden) {
  if (!subject.exists || subject.local) return;
  for (const Publication& publication : publications)
    if (publication.is_partial() && !core::contains(subject.audience, publication.name))
      hidden[publication.name].objects.insert(
          {subject.object.identity, subject.object.type + ' ' + subject.object.identity});
}

bool has_invalid_index(Oid table) {
  if (!OidIsValid(table)) return false;
  const pg::OpenRelation open(table, AccessShareLock);
  const auto indexes = pg::oids(PG(RelationGetIndexList(open.get())));
  return std::any_of(indexes.begin(), indexes.end(),
                     [](Oid index) { return is_invalid_index(pg::relation_address(index)); });
}

void Effects::note(ObjectAccessType access, const ObjectAddress& object) {
  if (access == OAT_POST_CREATE) {
    if (object.classId == RelationRelationId && object.objectSubId != 0 && may_be_marked(object.objectId))
      widened.insert(object.objectId);
    return add_created(created, object);
  }
  if (access == OAT_POST_ALTER) return altered.push_back(object);
  dropped_anything = true;
  if (object.classId == RelationRelationId) {
    const auto* relation = pg::cached<Form_pg_class>(RELOID, object.objectId);
    if (relation->relkind == RELKIND_INDEX || relation->relkind == RELKIND_PARTITIONED_INDEX)
      trimmed.insert(pg::cached<Form_pg_index>(INDEXRELID, object.objectId)->indrelid);
    else if (object.objectSubId != 0)
      trimmed.insert(object.objectId);
    else if (pg::is_table(object.objectId) && may_be_marked(object.objectId))
      unmarked.insert(object.objectId);
    if (object.objectSubId == 0) trimmed.erase(object.objectId);  // its indexes have gone first
  }
  if (!scope || (object.classId == TypeRelationId && !place_of(object))) return;
  Subject subject = subject_for(object, core::Action::dropped, *scope);
  if (object.classId == AttrDefaultRelationId) {
    const auto column = column_of_default(object.objectId);
    subject = subject_for(column, core::Action::dropped, *scope);
    subject.object.type = "default value";
  }
  if (subject.audience.empty()) return;
  if (object.classId == ConstraintRelationId) subject.object.name = PG(get_constraint_name(object.objectId));
  if (subject.address.objectSubId != 0)
    subject.object.name = PG(get_attname(subject.address.objectId, subject.address.objectSubId, false));
  dropped.push_back(std::move(subject));
}

core::Strings check_dependencies(const Effects& effects, const std::string& search_path) {
  core::Strings needed;
  const bool has_temporary_objects = pg::has_temporary_schema();
  if (search_path.find(',') == std::string::npos && !has_temporary_objects) return needed;
  const core::Strings path = pg::split_identifiers(search_path);
  const auto is_settled = [&](const std::string& schema) {
    return schema == "pg_catalog" || core::contains(needed, schema);  // Every server has that schema.
  };
  for (const auto* objects : {&effects.created, &effects.altered}) {
    for (const ObjectAddress& object : *objects) {
      if (!has_temporary_objects && std::ranges::all_of(path, is_settled)) return needed;
      const ObjectAddress owner =
          object.classId == AttrDefaultRelationId ? pg::relation_address(object.objectId) : object;
      const auto place = place_of(owner);
      if (!place || is_local(*place)) continue;
      for (const ObjectAddress& dependency : dependencies_of(object)) {
        const Oid schema = schema_of(dependency);
        if (OidIsValid(schema) && PG(isAnyTempNamespace(schema)))
          pg::fail(
              {.sqlstate = ERRCODE_FEATURE_NOT_SUPPORTED,
               .text = "cannot replicate " + pg::str(PG(getObjectDescription(&owner, true))) +
                       ", which depends on temporary " + pg::str(PG(getObjectDescription(&dependency, true))),
               .hint =
                   "Use a permanent object in its place, or keep the statement local with SET ddlrepl.capture = off.",
               .detail =
                   "What depends on a temporary object is dropped with it when the session ends, and no statement "
                   "tells subscribers."});
        const std::string name = pg::schema_name(schema);
        if (path.size() > 1 && core::contains(path, name) && !core::contains(needed, name)) needed.push_back(name);
      }
    }
  }
  return needed;
}

}  // namespace ddlrepl::catalog
