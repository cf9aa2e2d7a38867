// Statements that work on an object of any type: they rename it, move it, give it away or describe it.

#include "statements/families.hpp"
#include "statements/locks.hpp"

namespace ddlrepl::statements {
namespace {

// These statements have the same three fields.
template <class Statement>
Objects object_of(const Statement* statement) {
  if (statement->relation != nullptr) return relation_named(statement->relation);
  return {pg::find_object(statement->objectType, statement->object)};
}

template <class Statement>
Operations for_description() {
  return {
      .classify = [](const Statement* s) { return class_for(s->objtype); },
      .named_objects = [](const Statement* s) { return Objects{pg::find_object(s->objtype, s->object)}; },
  };
}

core::StatementClass class_of_rename(const RenameStmt* rename) {
  return rename->renameType == OBJECT_PUBLICATION ? core::StatementClass::publication : class_for(rename->renameType);
}

Objects renamed_object(const RenameStmt* rename) {
  if (rename->relation != nullptr) return relation_named(rename->relation);
  if (rename->renameType == OBJECT_SCHEMA) return {pg::find_object(OBJECT_SCHEMA, PG(makeString(rename->subname)))};
  return {
      pg::find_object(rename->renameType == OBJECT_DOMCONSTRAINT ? OBJECT_TYPE : rename->renameType, rename->object)};
}

bool renames_what_rows_name(const RenameStmt* rename) {
  const ObjectType type = rename->renameType;
  return type == OBJECT_TABLE || type == OBJECT_COLUMN || type == OBJECT_ATTRIBUTE || type == OBJECT_SCHEMA;
}

bool may_move_tables(const AlterObjectSchemaStmt* move) {
  return move->objectType == OBJECT_TABLE || move->objectType == OBJECT_EXTENSION;
}

// A row is sent under the name that its table had when it was written.
void lock_name(const ObjectAddress& object, Locks& locks) {
  if (!Locks::may_change(object)) return;
  locks.rename(object);
  if (pg::is_relation(object) && PG(get_rel_relkind(object.objectId)) == RELKIND_PARTITIONED_TABLE)
    locks.exclude_writers_under_root(object.objectId);
}

void lock_for_rename(const RenameStmt* rename, Locks& locks) {
  if (rename->renameType == OBJECT_ROLE)
    return locks.change({AuthIdRelationId, PG(get_role_oid(rename->subname, true)), 0}, Aspect::name);
  if (class_for(rename->renameType) != core::StatementClass::schema) return;
  const ObjectAddress object = renamed_object(rename).front();
  lock_name(object, locks);
  if (rename->renameType != OBJECT_SCHEMA || !Locks::may_change(object)) return;
  const std::set<Oid> tables = catalog::tables_in_schema(object.objectId);
  locks.exclude_writers(tables);
  for (Oid table : tables) locks.exclude_writers_under_root(table);
}

// pgoutput and the apply worker remember the names of a table's schema and root, until they hear that it has changed.
void forget_names_in(Oid table) {
  for (Oid member : pg::with_descendants(table)) PG(CacheInvalidateRelcacheByRelid(member));
  PG(GetCurrentCommandId(true));  // Only a command that counts as a write announces its invalidations when it ends.
}

// Without a schema, the table may be any of that name on the search path.
void forget_name_of_root(const char* schema, const char* name) {
  PG(CommandCounterIncrement());
  for (Oid place : schema != nullptr ? std::vector{pg::find_schema(schema)} : pg::oids(PG(fetch_search_path(false))))
    if (const Oid table = PG(get_relname_relid(name, place)); PG(get_rel_relkind(table)) == RELKIND_PARTITIONED_TABLE)
      forget_names_in(table);
}

void forget_old_name(const RenameStmt* rename) {
  if (rename->renameType == OBJECT_TABLE || rename->renameType == OBJECT_INDEX)
    forget_name_of_root(rename->relation->schemaname, rename->newname);
  if (rename->renameType != OBJECT_SCHEMA) return;
  for (Oid table : catalog::tables_in_schema(pg::find_schema(rename->newname))) forget_names_in(table);
}

void forget_old_schema(const AlterObjectSchemaStmt* move) {
  if (move->objectType == OBJECT_TABLE) forget_name_of_root(move->newschema, move->relation->relname);
}

}  // namespace

void add_any_object(OperationTable& table) {
  table[T_RenameStmt] = {
      .classify = class_of_rename,
      .named_objects = renamed_object,
      .names_are_gone_afterwards = true,
      .reshapes = always<true>,
      .locks = lock_for_rename,
      .afterwards = forget_old_name,
      .takes_names_away = renames_what_rows_name,
  };
  table[T_AlterObjectSchemaStmt] = {
      .classify = [](const AlterObjectSchemaStmt* s) { return class_for(s->objectType); },
      .named_objects = object_of<AlterObjectSchemaStmt>,
      .names_are_gone_afterwards = true,
      .reshapes = always<true>,
      .moves =
          [](const AlterObjectSchemaStmt* s) { return Moves{.tables = {s->relation}, .new_schema = s->newschema}; },
      .locks = [](const AlterObjectSchemaStmt* s, Locks& locks) { lock_name(object_of(s).front(), locks); },
      .afterwards = forget_old_schema,
      .takes_names_away = may_move_tables,
  };
  table[T_AlterOwnerStmt] = {
      .classify = [](const AlterOwnerStmt* s) { return class_for_access(s->objectType, {s->object}); },
      .named_objects = object_of<AlterOwnerStmt>,
      .roles = [](const AlterOwnerStmt* s) { return RoleSpecs{s->newowner}; },
      .locks = [](const AlterOwnerStmt* s, Locks& locks) { locks.change(object_of(s).front(), Aspect::privileges); },
  };
  table[T_AlterObjectDependsStmt] = {
      .classify = [](const AlterObjectDependsStmt* s) { return class_for(s->objectType); },
      .named_objects = object_of<AlterObjectDependsStmt>,
  };
  table[T_CommentStmt] = for_description<CommentStmt>();
  table[T_SecLabelStmt] = for_description<SecLabelStmt>();
}

}  // namespace ddlrepl::statements
