// Statements that work on an object of any type: they rename it, move it, give it away or describe it.

#include "statements/families.hpp"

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

}  // namespace

void add_any_object(OperationTable& table) {
  table[T_RenameStmt] = {
      .classify = class_of_rename,
      .named_objects = renamed_object,
      .names_are_gone_afterwards = true,
      .reshapes = always<true>,
      .takes_names_away = renames_what_rows_name,
  };
  table[T_AlterObjectSchemaStmt] = {
      .classify = [](const AlterObjectSchemaStmt* s) { return class_for(s->objectType); },
      .named_objects = object_of<AlterObjectSchemaStmt>,
      .names_are_gone_afterwards = true,
      .reshapes = always<true>,
      .moves =
          [](const AlterObjectSchemaStmt* s) { return Moves{.tables = {s->relation}, .new_schema = s->newschema}; },
      .takes_names_away = may_move_tables,
  };
  table[T_AlterOwnerStmt] = {
      .classify = [](const AlterOwnerStmt* s) { return class_for(s->objectType); },
      .named_objects = object_of<AlterOwnerStmt>,
      .roles = [](const AlterOwnerStmt* s) { return RoleSpecs{s->newowner}; },
  };
  table[T_AlterObjectDependsStmt] = {
      .classify = [](const AlterObjectDependsStmt* s) { return class_for(s->objectType); },
      .named_objects = object_of<AlterObjectDependsStmt>,
  };
  table[T_CommentStmt] = for_description<CommentStmt>();
  table[T_SecLabelStmt] = for_description<SecLabelStmt>();
}

}  // namespace ddlrepl::statements
