#include "babelfish/locks.hpp"

#include "babelfish/calls.hpp"
#include "babelfish/row_rules.hpp"
#include "babelfish/server.hpp"
#include "core/tsql_names.hpp"
#include "pg/columns.hpp"
#include "pg/relations.hpp"
#include "pg/session.hpp"
#include "statements/operations.hpp"

extern "C" {
#include "parser/scansup.h"
}

namespace ddlrepl::babelfish {
namespace {

using core::tsql::WrittenName;
using statements::Aspect;
using Use = core::Mention::Use;

// Babelfish puts every name in lower case, and ends a long one in a hash.
std::string as_stored(const std::string& name) {
  return PG(downcase_truncate_identifier(name.c_str(), static_cast<int>(name.size()), false));
}

// `current` is empty for a PostgreSQL client, whose names are physical already.
std::string physical_schema(const WrittenName& name, const std::string& current) {
  if (name.schema.empty() && name.database.empty()) return "";
  const std::string schema = name.schema.empty() ? "dbo" : as_stored(name.schema);
  const std::string database = name.database.empty() ? current : as_stored(name.database);
  const bool has_prefix =
      pg::setting(kMigrationMode) == "multi-db" || core::contains({"master", "tempdb", "msdb"}, database);
  return current.empty() || !has_prefix ? schema : as_stored(database + '_' + schema);
}

std::vector<WrittenName> names_in_call(const CallStmt* call, ParamListInfo parameters) {
  const auto target = target_of_property(read_call(call, parameters).step);
  if (!target) return {};
  return {{.database = "", .schema = target->schema, .name = target->name}};
}

// These name routines without parentheses, and relations that the server does not lock.
bool names_objects_loosely(const Node* tree) {
  return IsA(tree, GrantStmt) || IsA(tree, CallStmt) || IsA(tree, CreateFunctionStmt) || IsA(tree, AlterFunctionStmt);
}

}  // namespace

std::vector<core::Mention> mentions(Node* tree, const std::string& text, ParamListInfo parameters) {
  const auto* call = AS(CallStmt, tree);
  const std::string current = current_database().value_or("");
  std::vector<core::Mention> found;
  for (const WrittenName& name : call != nullptr ? names_in_call(call, parameters)
                                                 : core::tsql::names_in(text, pg::setting(kQuotedIdentifier) == "on")) {
    const core::Mention mention{physical_schema(name, current), as_stored(name.name), name.use};
    found.push_back(mention);
    // Babelfish has turned NEXT VALUE FOR into a call of nextval, with the physical name.
    if (name.use == Use::literal) found.push_back({as_stored(name.schema), mention.name, Use::literal});
    if (!names_objects_loosely(tree)) continue;
    found.push_back({mention.schema, mention.name, Use::literal});
    if (call != nullptr || IsA(tree, GrantStmt)) found.push_back({mention.schema, mention.name, Use::call});
  }
  return found;
}

void add_locks(Node* tree, statements::Locks& locks) {
  if (!speaks_tsql()) return;
  // A grant on a schema reaches the objects that are made in it later, and changes what a REVOKE on one of them does.
  if (const auto* grant = AS(GrantStmt, tree); grant != nullptr && grant->targtype == ACL_TARGET_ALL_IN_SCHEMA)
    for (const ObjectAddress& schema : statements::named_objects(tree)) locks.rename(schema);
  const auto* drop = AS(DropStmt, tree);
  const auto* rename = AS(RenameStmt, tree);
  // T-SQL replaces a function by dropping or renaming it. The body of another function then calls its successor.
  if ((drop != nullptr && drop->removeType == OBJECT_FUNCTION) ||
      (rename != nullptr && rename->renameType == OBJECT_FUNCTION))
    for (const ObjectAddress& function : statements::named_objects(tree)) locks.change_function(function.objectId);
  // Extended properties and permissions are kept under the object's name, and the server knows nothing of them.
  if (drop != nullptr && (drop->removeType == OBJECT_TABLE || drop->removeType == OBJECT_VIEW ||
                          drop->removeType == OBJECT_SEQUENCE || drop->removeType == OBJECT_SCHEMA))
    for (const ObjectAddress& object : statements::named_objects(tree)) locks.change(object, Aspect::name);
}

void refuse_second_special_column(const std::vector<ObjectAddress>& created) {
  const auto kind_of = [](const FormData_pg_attribute& column) -> std::string {
    return column.attidentity != '\0' ? "IDENTITY" : is_rowversion(column.atttypid) ? "ROWVERSION" : "";
  };
  for (const ObjectAddress& object : created) {
    if (object.classId != RelationRelationId || object.objectSubId == 0) continue;
    const auto columns = pg::columns_of(pg::OpenRelation(object.objectId, AccessShareLock));
    const auto added = std::ranges::find(columns, object.objectSubId, &FormData_pg_attribute::attnum);
    const std::string kind = added == columns.end() ? "" : kind_of(*added);
    if (!kind.empty() && std::ranges::count(columns, kind, kind_of) > 1)
      pg::fail({.sqlstate = ERRCODE_INVALID_TABLE_DEFINITION,
                .text = "ddlrepl cannot replicate a second " + kind + " column; another session has just added one",
                .hint = "A table can have only one."});
  }
}

}  // namespace ddlrepl::babelfish
