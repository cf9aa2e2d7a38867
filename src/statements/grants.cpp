// GRANT, REVOKE and ALTER DEFAULT PRIVILEGES.

#include "pg/sql.hpp"
#include "statements/families.hpp"
#include "statements/parts.hpp"

namespace ddlrepl::statements {
namespace {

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
core::Strings relations_in_scope(const catalog::Publication& publication, const std::string& condition,
                                 const std::string& parameter) {
  core::Strings names;
  for (const std::string& oid : pg::query_column("SELECT oid FROM pg_class WHERE " + condition, {parameter})) {
    const catalog::Subject subject =
        catalog::subject_for(pg::relation_address(pg::to_oid(oid)), core::Action::changed, {publication});
    if (!subject.audience.empty()) names.push_back(subject.object.identity);
  }
  return names;
}

core::Strings grant_part(const GrantStmt* grant, const PartRequest& request) {
  const auto& publication = request.publication;
  const auto& named = request.named;
  core::Strings steps;
  const bool in_schema = grant->targtype == ACL_TARGET_ALL_IN_SCHEMA;
  const std::string type = grant_target(grant->objtype, false);
  for (const catalog::Subject& subject : named) {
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

core::Strings default_privileges_part(const AlterDefaultPrivilegesStmt* statement, const PartRequest& request) {
  const auto& publication = request.publication;
  const auto& named = request.named;
  std::string head = "ALTER DEFAULT PRIVILEGES";
  for (const DefElem* option : pg::items<DefElem>(statement->options))
    if (strcmp(option->defname, "roles") == 0) head += " FOR ROLE " + roles_sql(AS(List, option->arg));
  const std::string action = grant_sql(statement->action, grant_target(statement->action->objtype, true));
  core::Strings steps;
  for (const catalog::Subject& schema : named)
    if (is_for(schema, publication)) steps.push_back(head + " IN SCHEMA " + schema.object.identity + ' ' + action);
  return steps;
}

Objects named_by_grant(const GrantStmt* grant) {
  return pg::find_objects(grant->targtype == ACL_TARGET_ALL_IN_SCHEMA ? OBJECT_SCHEMA : grant->objtype, grant->objects);
}

Objects schemas_of_default_privileges(const AlterDefaultPrivilegesStmt* statement) {
  for (DefElem* option : pg::items<DefElem>(statement->options))
    if (strcmp(option->defname, "schemas") == 0) return pg::find_objects(OBJECT_SCHEMA, AS(List, option->arg));
  return {};
}

}  // namespace

void add_grants(OperationTable& table) {
  table[T_GrantStmt] = {
      .classify = [](const GrantStmt* s) { return class_for(s->objtype); },
      .named_objects = named_by_grant,
      .roles =
          [](const GrantStmt* s) {
            return roles_in({s->grantees, s->grantor});
          },
      .part = grant_part,
  };
  table[T_AlterDefaultPrivilegesStmt] = {
      .named_objects = schemas_of_default_privileges,
      .roles =
          [](const AlterDefaultPrivilegesStmt* s) {
            return roles_in({s->options, s->action->grantees});
          },
      .part = default_privileges_part,
  };
}

}  // namespace ddlrepl::statements
