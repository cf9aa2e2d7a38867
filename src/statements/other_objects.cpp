// Schemas, collations, text search, foreign servers, event triggers and databases.

#include "statements/families.hpp"
#include "statements/locks.hpp"

namespace ddlrepl::statements {
namespace {

using core::StatementClass;

Objects one(ObjectType type, void* name) { return {pg::find_object(type, name)}; }

RoleSpecs roles_of_schema(const CreateSchemaStmt* statement) {
  RoleSpecs roles = roles_in({statement->authrole});
  for (Node* element : pg::items<Node>(statement->schemaElts))
    for (RoleSpec* role : operations_for(element).roles(element)) roles.push_back(role);
  return roles;
}

void lock_for_schema(const CreateSchemaStmt* statement, Locks& locks) {
  const RoleSpec* owner = statement->authrole;
  locks.use_default_privileges(owner == nullptr ? GetUserId() : PG(get_rolespec_oid(owner, true)));
}

}  // namespace

void add_other_objects(OperationTable& table) {
  table[T_CreateSchemaStmt] = {
      .if_not_exists = [](const CreateSchemaStmt* s) { return s->if_not_exists; },
      .roles = roles_of_schema,
      .locks = lock_for_schema,
  };
  table[T_DefineStmt] = {
      .new_name = [](const DefineStmt* s) { return as_range_var(s->defnames); },
      .if_not_exists = [](const DefineStmt* s) { return s->if_not_exists; },
      .locks = use_default_privileges,
  };
  table[T_AlterCollationStmt] = {
      .named_objects = [](const AlterCollationStmt* s) { return one(OBJECT_COLLATION, s->collname); }};
  table[T_AlterTSDictionaryStmt] = {
      .named_objects = [](const AlterTSDictionaryStmt* s) { return one(OBJECT_TSDICTIONARY, s->dictname); }};
  table[T_AlterTSConfigurationStmt] = {
      .named_objects = [](const AlterTSConfigurationStmt* s) { return one(OBJECT_TSCONFIGURATION, s->cfgname); }};
  table[T_CreateForeignServerStmt] = {
      .if_not_exists = [](const CreateForeignServerStmt* s) { return s->if_not_exists; }};
  // A user mapping holds a password.
  for (NodeTag tag : {T_CreateUserMappingStmt, T_AlterUserMappingStmt, T_DropUserMappingStmt})
    table[tag] = {.classify = always<StatementClass::local>};
  table[T_CreateEventTrigStmt] = {.classify = always<StatementClass::schema>};
  table[T_AlterEventTrigStmt] = {
      .classify = always<StatementClass::schema>,
      .named_objects =
          [](const AlterEventTrigStmt* s) { return one(OBJECT_EVENT_TRIGGER, PG(makeString(s->trigname))); },
  };
  // Only a logical database of Babelfish's is dropped by replay.
  table[T_DropdbStmt] = {.takes_names_away = always<true>};
}

}  // namespace ddlrepl::statements
