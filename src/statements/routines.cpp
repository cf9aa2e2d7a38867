// Functions, procedures and operators, and the statements that run code.

#include "statements/families.hpp"
#include "statements/locks.hpp"
#include "statements/rewrite.hpp"

extern "C" {
#include "nodes/makefuncs.h"
}

namespace ddlrepl::statements {
namespace {

// A type that is written as table.column%TYPE is spelled out, because the table may be temporary.
void resolve_column_type(const TypeName* type, Rewrite& rewrite) {
  if (type == nullptr || !type->pct_type || list_length(type->names) < 2) return;
  const core::Tokens& tokens = rewrite.tokens();
  const std::size_t first = rewrite.token_at(type->location);
  const char* name = pg::guarded([&]() -> char* {
    List* table_name = list_truncate(list_copy(type->names), list_length(type->names) - 1);
    const Oid table = RangeVarGetRelid(makeRangeVarFromNameList(table_name), NoLock, true);
    const AttrNumber column = get_attnum(table, strVal(llast(type->names)));
    return column == InvalidAttrNumber ? nullptr : format_type_be_qualified(get_atttype(table, column));
  });
  if (name != nullptr)
    rewrite.replace({tokens.at(first).span.begin, tokens.at(core::find_word(tokens, "%", first) + 1).span.end}, name);
}

void note_settings(const List* options, Rewrite& rewrite) {
  for (const DefElem* option : pg::items<DefElem>(options)) rewrite.note_setting(AS(VariableSetStmt, option->arg));
}

void resolve_create(const CreateFunctionStmt* statement, Rewrite& rewrite) {
  note_settings(statement->options, rewrite);
  rewrite.note_function_body();
  resolve_column_type(statement->returnType, rewrite);
  for (const FunctionParameter* parameter : pg::items<FunctionParameter>(statement->parameters))
    resolve_column_type(parameter->argType, rewrite);
}

Objects operator_family_named(const AlterOpFamilyStmt* statement) {
  return {
      pg::find_object(OBJECT_OPFAMILY, PG(lcons(makeString(statement->amname), list_copy(statement->opfamilyname))))};
}

// The arguments' types are not known before the statement runs, so any function of its name may be the one replaced.
void lock_for_create(const CreateFunctionStmt* statement, Locks& locks) {
  locks.use_default_privileges(GetUserId());
  if (statement->sql_body != nullptr) locks.use_column_types();
  if (!statement->replace || statement->is_procedure) return;
  const int parts = list_length(statement->funcname);
  std::vector<Oid> schemas = schemas_to_search(parts > 1 ? strVal(list_nth(statement->funcname, parts - 2)) : "");
  if (schemas.size() > 1) schemas.resize(1);
  for (const ObjectAddress& function :
       objects_named(core::NameKind::function, strVal(llast(statement->funcname)), schemas))
    locks.change_function(function.objectId);
}

}  // namespace

void add_routines(OperationTable& table) {
  table[T_CreateFunctionStmt] = {.resolve_text = resolve_create, .locks = lock_for_create};
  table[T_AlterFunctionStmt] = {
      .named_objects = [](const AlterFunctionStmt* s) { return Objects{pg::find_object(s->objtype, s->func)}; },
      .resolve_text = [](const AlterFunctionStmt* s, Rewrite& rewrite) { note_settings(s->actions, rewrite); },
      .locks = [](const AlterFunctionStmt* s,
                  Locks& locks) { locks.change_function(pg::find_object(s->objtype, s->func).objectId); },
  };
  table[T_AlterOperatorStmt] = {
      .named_objects =
          [](const AlterOperatorStmt* s) { return Objects{pg::find_object(OBJECT_OPERATOR, s->opername)}; },
  };
  table[T_AlterOpFamilyStmt] = {.named_objects = operator_family_named};
  // These two are replayed only in an override, or for a procedure of Babelfish's that changes the schema.
  table[T_DoStmt] = {.takes_names_away = always<true>};
  table[T_CallStmt] = {.acts_on_what_it_alters = true, .takes_names_away = always<true>};
}

}  // namespace ddlrepl::statements
