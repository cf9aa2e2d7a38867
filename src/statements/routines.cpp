// Functions, procedures and operators, and the statements that run code.

#include "pg/relations.hpp"
#include "pg/sql.hpp"
#include "statements/families.hpp"
#include "statements/locks.hpp"
#include "statements/rewrite.hpp"

extern "C" {
#include "storage/bufmgr.h"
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
Objects functions_replaced(const CreateFunctionStmt* statement) {
  if (!statement->replace || statement->is_procedure) return {};
  const int parts = list_length(statement->funcname);
  std::vector<Oid> schemas = schemas_to_search(parts > 1 ? strVal(list_nth(statement->funcname, parts - 2)) : "");
  if (schemas.size() > 1) schemas.resize(1);
  return objects_named(core::NameKind::function, strVal(llast(statement->funcname)), schemas);
}

void lock_for_create(const CreateFunctionStmt* statement, Locks& locks) {
  locks.use_default_privileges(GetUserId());
  if (statement->sql_body != nullptr) locks.use_column_types();
  for (const ObjectAddress& function : functions_replaced(statement)) locks.change_function(function.objectId);
}

bool has_pages(Oid table) {
  const pg::OpenRelation open(table, AccessShareLock);
  return PG(RelationGetNumberOfBlocks(open.get())) > 0;
}

bool is_published_with_rows(Oid table) {
  const auto carries = [&](const catalog::Publication& each) { return each.captures && each.covers(table); };
  return PG(get_rel_relkind(table)) == RELKIND_RELATION && std::ranges::any_of(*catalog::publications(), carries) &&
         has_pages(table);
}

// The stream does not say whether an UPDATE has computed a generated column again, so nothing can keep old values.
void warn_of_old_generated_values(const CreateFunctionStmt* statement) {
  std::set<Oid> tables;
  for (const ObjectAddress& function : functions_replaced(statement))
    if (PG(func_volatile(function.objectId)) == PROVOLATILE_IMMUTABLE)
      tables.merge(catalog::evaluators_of_functions({function.objectId}).generating_tables);
  for (Oid table : tables)
    if (is_published_with_rows(table))
      pg::report(WARNING,
                 {.sqlstate = ERRCODE_WARNING,
                  .text = "table " + pg::quoted(pg::name_of(table).text()) +
                          " may hold generated values from the old function",
                  .hint = "If the function now gives other results, update all rows and set a column that it reads.",
                  .detail = "A subscriber computes the values again at every UPDATE of a row, and would then differ."});
}

}  // namespace

void add_routines(OperationTable& table) {
  table[T_CreateFunctionStmt] = {
      .new_name = [](const CreateFunctionStmt* s) { return as_range_var(s->funcname); },
      .resolve_text = resolve_create,
      .locks = lock_for_create,
      .afterwards = warn_of_old_generated_values,
  };
  table[T_AlterFunctionStmt] = {
      .named_objects = [](const AlterFunctionStmt* s) { return Objects{pg::find_object(s->objtype, s->func)}; },
      .resolve_text = [](const AlterFunctionStmt* s, Rewrite& rewrite) { note_settings(s->actions, rewrite); },
      .locks = [](Node* s, Locks& locks) { locks.change_function(named_objects(s).front().objectId); },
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
