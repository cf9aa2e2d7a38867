#include "capture/parts.hpp"

#include "pg/session.hpp"
#include "pg/sql.hpp"
#include "pg/statements.hpp"
#include "pg/relations.hpp"

extern "C" {
#include "catalog/pg_constraint.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_rewrite.h"
}

namespace ddlrepl::capture {
namespace {

bool is_for(const Subject& subject, const pg::Publication& publication) {
  return core::contains(subject.audience, publication.name);
}

std::string role_sql(const RoleSpec* role) {
  return role->roletype == ROLESPEC_PUBLIC ? "PUBLIC" : pg::identifier(PG(get_rolespec_name(role)));
}

std::string roles_sql(const List* roles) {
  core::Strings names;
  for (const RoleSpec* role : pg::items<RoleSpec>(roles)) names.push_back(role_sql(role));
  return core::join(names, ", ");
}

// The words for an object's type in DROP and ALTER.
std::string keywords(const core::Object& object) {
  if (object.type == "statistics object") return "STATISTICS";
  if (object.type == "composite type") return "TYPE";
  if (object.type == "aggregate") return "ROUTINE";
  if (object.type == "foreign-data wrapper") return "FOREIGN DATA WRAPPER";
  std::string words = object.type;
  std::transform(words.begin(), words.end(), words.begin(), pg_ascii_toupper);
  return words;
}

std::string grant_target(ObjectType type, bool plural) {
  static const std::map<ObjectType, const char*> words{{OBJECT_TABLE, "TABLE"},
                                                       {OBJECT_SEQUENCE, "SEQUENCE"},
                                                       {OBJECT_FUNCTION, "FUNCTION"},
                                                       {OBJECT_PROCEDURE, "PROCEDURE"},
                                                       {OBJECT_ROUTINE, "ROUTINE"},
                                                       {OBJECT_TYPE, "TYPE"},
                                                       {OBJECT_DOMAIN, "DOMAIN"},
                                                       {OBJECT_SCHEMA, "SCHEMA"},
                                                       {OBJECT_LANGUAGE, "LANGUAGE"},
                                                       {OBJECT_FDW, "FOREIGN DATA WRAPPER"},
                                                       {OBJECT_FOREIGN_SERVER, "FOREIGN SERVER"}};
  return std::string(words.at(type)) + (plural ? "S" : "");
}

std::string grant_sql(const GrantStmt* grant, const std::string& target) {
  core::Strings privileges;
  for (const AccessPriv* privilege : pg::items<AccessPriv>(grant->privileges)) {
    core::Strings columns;
    for (Node* column : pg::items<Node>(privilege->cols)) columns.emplace_back(strVal(column));
    privileges.push_back((privilege->priv_name == nullptr ? "ALL" : privilege->priv_name) +
                         (columns.empty() ? "" : " (" + pg::identifier_list(columns) + ")"));
  }
  const std::string what = (privileges.empty() ? "ALL" : core::join(privileges, ", ")) + " ON " + target;
  if (grant->is_grant)
    return "GRANT " + what + " TO " + roles_sql(grant->grantees) + (grant->grant_option ? " WITH GRANT OPTION" : "");
  return std::string("REVOKE ") + (grant->grant_option ? "GRANT OPTION FOR " : "") + what + " FROM " +
         roles_sql(grant->grantees) + (grant->behavior == DROP_CASCADE ? " CASCADE" : "");
}

// The relations in scope that a query on pg_class finds.
core::Strings relations_in_scope(const pg::Publication& publication, const std::string& condition,
                                 const std::string& parameter) {
  core::Strings names;
  for (const std::string& oid : pg::query_column("SELECT oid FROM pg_class WHERE " + condition, {parameter})) {
    const Subject subject = subject_for(pg::relation_address(pg::to_oid(oid)), core::Action::changed, {publication});
    if (!subject.audience.empty()) names.push_back(subject.object.identity);
  }
  return names;
}

core::Strings grant_part(const GrantStmt* grant, const pg::Publication& publication,
                         const std::vector<Subject>& named) {
  core::Strings steps;
  const bool in_schema = grant->targtype == ACL_TARGET_ALL_IN_SCHEMA;
  const std::string type = grant_target(grant->objtype, false);
  for (const Subject& subject : named) {
    if (is_for(subject, publication)) {
      const std::string prefix = in_schema ? "ALL " + grant_target(grant->objtype, true) + " IN SCHEMA" : type;
      steps.push_back(grant_sql(grant, prefix + ' ' + subject.object.identity));
    } else if (in_schema && !subject.local && (grant->objtype == OBJECT_TABLE || grant->objtype == OBJECT_SEQUENCE)) {
      const std::string kinds = grant->objtype == OBJECT_TABLE ? "relkind IN ('r', 'p', 'f')" : "relkind = 'S'";
      const core::Strings listed =
          relations_in_scope(publication, "relnamespace = $1::oid AND " + kinds, std::to_string(subject.place.schema));
      if (!listed.empty()) steps.push_back(grant_sql(grant, type + ' ' + core::join(listed, ", ")));
    }
  }
  return steps;
}

core::Strings default_privileges_part(const AlterDefaultPrivilegesStmt* statement, const pg::Publication& publication,
                                      const std::vector<Subject>& named) {
  std::string head = "ALTER DEFAULT PRIVILEGES";
  for (const DefElem* option : pg::items<DefElem>(statement->options))
    if (strcmp(option->defname, "roles") == 0) head += " FOR ROLE " + roles_sql(AS(List, option->arg));
  const std::string action = grant_sql(statement->action, grant_target(statement->action->objtype, true));
  core::Strings steps;
  for (const Subject& schema : named)
    if (is_for(schema, publication)) steps.push_back(head + " IN SCHEMA " + schema.object.identity + ' ' + action);
  return steps;
}

// What a cascade reached. Parts of a dropped object go with it; dependents come first, as they were dropped.
core::Strings cascade_part(const pg::Publication& publication, const std::vector<Subject>& dropped) {
  std::set<Oid> whole;
  for (const Subject& subject : dropped)
    if (pg::is_relation(subject.address) && subject.address.objectId == subject.place.table)
      whole.insert(subject.place.table);
  core::Strings steps;
  core::Strings last;  // an index or sequence may go with a constraint or column that is dropped after it
  for (const Subject& subject : dropped) {
    const core::Object& object = subject.object;
    const bool is_whole = pg::is_relation(subject.address) && subject.address.objectId == subject.place.table;
    if (!is_for(subject, publication) || (!is_whole && whole.count(subject.place.table) > 0)) continue;
    const std::string table = "ALTER TABLE IF EXISTS " + pg::qualified({object.schema, object.table});
    if (object.type == "default value")
      steps.push_back(table + " ALTER COLUMN " + pg::identifier(object.name) + " DROP DEFAULT");
    else if (object.type == "composite type column")
      steps.push_back("ALTER TYPE " + pg::qualified({object.schema, object.table}) + " DROP ATTRIBUTE IF EXISTS " +
                      pg::identifier(object.name) + " CASCADE");
    else if (subject.address.objectSubId != 0)
      steps.push_back(table + " DROP COLUMN IF EXISTS " + pg::identifier(object.name) + " CASCADE");
    else if (subject.address.classId == ConstraintRelationId && OidIsValid(subject.place.table))
      last.insert(last.begin(), table + " DROP CONSTRAINT IF EXISTS " + pg::identifier(object.name) + " CASCADE");
    else if (subject.address.classId == ConstraintRelationId)
      steps.push_back("ALTER DOMAIN " + object.identity.substr(pg::identifier(object.name).size() + strlen(" on ")) +
                      " DROP CONSTRAINT IF EXISTS " + pg::identifier(object.name));
    else
      (pg::is_relation(subject.address) && !is_whole ? last : steps)
          .push_back("DROP " + keywords(object) + " IF EXISTS " + object.identity + " CASCADE");
  }
  steps.insert(steps.end(), last.begin(), last.end());
  return steps;
}

core::Strings drop_part(const DropStmt* drop, const pg::Publication& publication, const std::vector<Subject>& named,
                        const Effects& effects) {
  core::Strings kept;
  std::string type;
  bool others = false;
  for (const Subject& subject : named) {
    if (is_for(subject, publication)) {
      kept.push_back(subject.object.identity);
      type = subject.address.classId == ProcedureRelationId ? "ROUTINE" : keywords(subject.object);
    } else {
      others |= subject.exists;
    }
  }
  core::Strings steps;
  if (!kept.empty())
    steps.push_back("DROP " + type + " IF EXISTS " + core::join(kept, ", ") +
                    (drop->behavior == DROP_CASCADE ? " CASCADE" : ""));
  if (!others) return steps;
  // Only what is still there after the first step matters, and each of these tolerates the rest being gone.
  core::Strings cascade = cascade_part(publication, effects.dropped);
  cascade.insert(cascade.end(), steps.begin(), steps.end());
  return drop->behavior == DROP_CASCADE || kept.empty() ? cascade : steps;
}

core::Strings reassign_part(const ReassignOwnedStmt* statement, const pg::Publication& publication,
                            const Effects& effects) {
  core::Strings steps;
  for (const Subject& subject : subjects_for(effects.altered, core::Action::changed, {publication})) {
    const bool follows_table = OidIsValid(subject.place.table) && subject.address.classId == RelationRelationId &&
                               subject.address.objectId != subject.place.table;
    if (!subject.audience.empty() && !follows_table && subject.object.type != "extension")
      steps.push_back("ALTER " + keywords(subject.object) + ' ' + subject.object.identity + " OWNER TO " +
                      role_sql(statement->newrole));
  }
  return steps;
}

core::Strings drop_owned_part(const DropOwnedStmt* statement, const pg::Publication& publication,
                              const Effects& effects) {
  core::Strings steps = cascade_part(publication, effects.dropped);
  for (const Subject& subject : effects.granted) {
    if (!is_for(subject, publication) || !pg::place_of(subject.address)) continue;
    const std::string type = subject.address.classId == RelationRelationId    ? "TABLE"
                             : subject.address.classId == ProcedureRelationId ? "ROUTINE"
                                                                              : keywords(subject.object);
    steps.push_back("REVOKE ALL ON " + type + ' ' + subject.object.identity + " FROM " + roles_sql(statement->roles) +
                    " CASCADE");
  }
  return steps;
}

}  // namespace

bool is_divisible(const Node* tree) {
  return IsA(tree, DropStmt) || IsA(tree, GrantStmt) || IsA(tree, AlterDefaultPrivilegesStmt) ||
         IsA(tree, DropOwnedStmt) || IsA(tree, ReassignOwnedStmt);
}

core::Strings part_for(Node* tree, const pg::Publication& publication, const std::vector<Subject>& named,
                       const Effects& effects) {
  if (auto* s = AS(DropStmt, tree)) return drop_part(s, publication, named, effects);
  if (auto* s = AS(GrantStmt, tree)) return grant_part(s, publication, named);
  if (auto* s = AS(AlterDefaultPrivilegesStmt, tree)) return default_privileges_part(s, publication, named);
  if (auto* s = AS(ReassignOwnedStmt, tree)) return reassign_part(s, publication, effects);
  return drop_owned_part(AS(DropOwnedStmt, tree), publication, effects);
}

std::vector<Subject> granted_to(const List* roles, const pg::Publications& publications) {
  std::vector<ObjectAddress> objects;
  for (const RoleSpec* role : pg::items<RoleSpec>(roles))
    for (const core::Strings& row : pg::query(
             "SELECT classid, objid FROM pg_shdepend WHERE deptype = 'a' AND refobjid = $1::oid AND dbid = $2::oid",
             {std::to_string(PG(get_rolespec_oid(role, true))), std::to_string(MyDatabaseId)}))
      objects.push_back({pg::to_oid(row[0]), pg::to_oid(row[1]), 0});
  return subjects_for(objects, core::Action::changed, publications);
}

}  // namespace ddlrepl::capture
