// REASSIGN OWNED and DROP OWNED, which work on all that a role owns.

#include "pg/sql.hpp"
#include "statements/families.hpp"
#include "statements/parts.hpp"

extern "C" {
#include "catalog/pg_proc.h"
}

namespace ddlrepl::statements {
namespace {

core::Strings reassign_part(const ReassignOwnedStmt* statement, const PartRequest& request) {
  const auto& publication = request.publication;
  const auto& effects = request.effects;
  core::Strings steps;
  for (const catalog::Subject& subject : catalog::subjects_for(effects.altered, core::Action::changed, {publication})) {
    const bool follows_table = OidIsValid(subject.place.table) && subject.address.classId == RelationRelationId &&
                               subject.address.objectId != subject.place.table;
    if (!subject.audience.empty() && !follows_table && subject.object.type != "extension")
      steps.push_back("ALTER " + keywords(subject.object) + ' ' + subject.object.identity + " OWNER TO " +
                      role_sql(statement->newrole));
  }
  return steps;
}

core::Strings drop_owned_part(const DropOwnedStmt* statement, const PartRequest& request) {
  const auto& publication = request.publication;
  const auto& effects = request.effects;
  core::Strings steps = cascade_part(publication, effects.dropped);
  for (const catalog::Subject& subject : effects.granted) {
    if (!is_for(subject, publication) || !catalog::place_of(subject.address)) continue;
    const std::string type = subject.address.classId == RelationRelationId    ? "TABLE"
                             : subject.address.classId == ProcedureRelationId ? "ROUTINE"
                                                                              : keywords(subject.object);
    steps.push_back("REVOKE ALL ON " + type + ' ' + subject.object.identity + " FROM " + roles_sql(statement->roles) +
                    " CASCADE");
  }
  return steps;
}

// The objects on which the roles have privileges.
Subjects granted_to(const List* roles, const catalog::Publications& publications) {
  std::vector<ObjectAddress> objects;
  for (const RoleSpec* role : pg::items<RoleSpec>(roles))
    for (const core::Strings& row : pg::query(
             "SELECT classid, objid FROM pg_shdepend WHERE deptype = 'a' AND refobjid = $1::oid AND dbid = $2::oid",
             {std::to_string(PG(get_rolespec_oid(role, true))), std::to_string(MyDatabaseId)}))
      objects.push_back({pg::to_oid(row[0]), pg::to_oid(row[1]), 0});
  return catalog::subjects_for(objects, core::Action::changed, publications);
}

void prepare_drop_owned(const DropOwnedStmt* statement, const Subjects&, const catalog::Publications& publications,
                        catalog::Effects& effects) {
  if (!catalog::has_partial_scope(publications)) return;
  effects.granted = granted_to(statement->roles, publications);
  watch_drops(publications, true, effects);
}

}  // namespace

void add_ownership(OperationTable& table) {
  table[T_ReassignOwnedStmt] = {
      .classify = always<core::StatementClass::schema>,
      .roles =
          [](const ReassignOwnedStmt* s) {
            return roles_in({s->roles, s->newrole});
          },
      .part = reassign_part,
  };
  table[T_DropOwnedStmt] = {
      .roles = [](const DropOwnedStmt* s) { return roles_in({s->roles}); },
      .prepare_parts = prepare_drop_owned,
      .part = drop_owned_part,
      .takes_names_away = always<true>,
  };
}

}  // namespace ddlrepl::statements
