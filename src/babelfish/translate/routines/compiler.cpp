// Babelfish exports no function that only compiles. So the routine is called, and stopped by the hook that a debugger
// would use, before its first statement. Babelfish has by then left the compiled routine in the call's FmgrInfo.

#include <dlfcn.h>

#include <array>

#include "babelfish/translate/routines/compiler.hpp"

#include "babelfish/translate/routines/layout.hpp"
#include "babelfish/translate/types.hpp"
#include "pg/nodes.hpp"
#include "pg/relations.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"

extern "C" {
#include "commands/trigger.h"
#include "parser/parser.h"
}

namespace ddlrepl::translate::routines {
namespace {

using Kind = Statement::Kind;
using Statements = std::vector<Statement>;

// Babelfish caches a compiled routine for each collation that it is called with. No real call has this one, so the
// session's own calls never run what was compiled for a translation.
constexpr Oid kOwnCacheKey = 1;

template <class T>
T* exported(const char* name) {
  void* found = dlsym(RTLD_DEFAULT, name);
  if (found == nullptr) give_up(std::string("a routine on a server that does not export ") + name);
  return reinterpret_cast<T*>(found);
}

const std::string* database_of_types = nullptr;
List* (*next_parser)(const char*, RawParseMode) = nullptr;

// Babelfish would look for a variable's type in the session's database, and not in the routine's.
List* parse_with_database(const char* text, RawParseMode mode) {
  List* result = next_parser(text, mode);
  auto* type = mode == RAW_PARSE_TYPE_NAME ? AS(TypeName, linitial(result)) : nullptr;
  if (type != nullptr && list_length(type->names) == 2)
    type->names = lcons(makeString(pstrdup(database_of_types->c_str())), type->names);
  return result;
}

void stop_call(void*, layout::Function*) { elog(ERROR, "ddlrepl only compiles this routine"); }

const layout::Function* call_until_compiled(const Source& source) {
  const auto handler = reinterpret_cast<PGFunction>(
      PG(load_external_function("$libdir/babelfishpg_tsql", "pltsql_call_handler", true, nullptr)));
  auto* parser = exported<decltype(next_parser)>("raw_parser_hook");
  auto* const* environment = exported<void*>("currentQueryEnv");
  auto* leave_environment = exported<void()>("remove_queryEnv");

  layout::Plugin plugin{stop_call, {}};
  const pg::Swap<void*> debugger(*PG(find_rendezvous_variable("PLtsql_plugin")), &plugin);
  // For a TDS client, Babelfish would answer the error by ending the transaction.
  const pg::Swap<void*> no_client(*PG(find_rendezvous_variable("PLtsql_protocol_plugin")), nullptr);
  database_of_types = &source.database;
  next_parser = *parser;
  const pg::Swap<decltype(next_parser)> own_parser(*parser, parse_with_database);

  FmgrInfo function{};
  function.fn_oid = source.oid;
  function.fn_mcxt = CurrentMemoryContext;
  Trigger trigger{};
  TriggerData firing{};
  firing.type = T_TriggerData;
  firing.tg_trigger = &trigger;
  LOCAL_FCINFO(call, 0);
  InitFunctionCallInfoData(*call, &function, 0, kOwnCacheKey,
                           source.is_trigger ? reinterpret_cast<Node*>(&firing) : nullptr, nullptr);
  const void* outer_environment = *environment;
  try {
    pg::in_subtransaction([&] { PG(handler(call)); });
  } catch (const pg::Error& error) {
    if (*environment != outer_environment) PG(leave_environment());  // It is left behind if compiling fails.
    if (function.fn_extra == nullptr || error.data().sqlerrcode == ERRCODE_QUERY_CANCELED) throw;
  }
  return static_cast<const layout::Function*>(function.fn_extra);
}

template <class T>
const T& as(const layout::Head* head) {
  return *reinterpret_cast<const T*>(head);
}

core::Strings texts_of(const layout::Text* text) {
  return text == nullptr ? core::Strings() : core::Strings{text->sql};
}

core::Strings texts_of(const List* list) {
  core::Strings texts;
  for (const layout::Text* text : pg::items<layout::Text>(list)) texts.emplace_back(text->sql);
  return texts;
}

std::vector<int> variables_of(const layout::Row* row) {
  return row == nullptr ? std::vector<int>() : std::vector<int>(row->variables, row->variables + row->count);
}

Statement read_call(const layout::Call& call, int line) {
  Statement statement{Kind::call, line, texts_of(call.text), call.return_code};
  std::size_t position = 0;
  for (const layout::Argument* argument : pg::items<layout::Argument>(call.arguments)) {
    if (argument->mode == PROARGMODE_INOUT || argument->mode == PROARGMODE_OUT)
      statement.outputs.push_back({in_lower_case(pg::str(argument->name)), position, argument->variable});
    position++;
  }
  return statement;
}

Statements read(const layout::Head* head);

Statements read(const List* list) {
  Statements all;
  for (const layout::Head* head : pg::items<layout::Head>(list)) std::ranges::move(read(head), std::back_inserter(all));
  return all;
}

Statement read_one(const layout::Head* head) {
  using namespace layout;
  using Their = layout::Kind;
  using Own = Statement::Kind;
  const int line = head->line;
  const auto other = [&](const char* what) { return Statement{Own::other, line, {what}}; };
  const auto on_variable = [&](Own kind) { return Statement{kind, line, {}, as<WithVariable>(head).variable}; };
  switch (head->kind) {
    case Their::assignment:
    case Their::declare_cursor:
      return {head->kind == Their::assignment ? Own::assignment : Own::declare_cursor, line,
              texts_of(as<WithVariable>(head).text), as<WithVariable>(head).variable};
    case Their::choice:
      return {.kind = Own::choice,
              .line = line,
              .texts = texts_of(as<Choice>(head).condition),
              .body = read(as<Choice>(head).then),
              .alternative = read(as<Choice>(head).otherwise)};
    case Their::loop:
      return {.kind = Own::loop,
              .line = line,
              .texts = texts_of(as<Loop>(head).condition),
              .body = read(as<Loop>(head).body)};
    case Their::try_catch:
      return {.kind = Own::try_catch,
              .line = line,
              .body = read(as<TryCatch>(head).body),
              .alternative = read(as<TryCatch>(head).handler)};
    case Their::jump:
      return {as<Jump>(head).is_break ? Own::break_loop : Own::continue_loop, line};
    case Their::return_value:
      return {Own::return_value, line, texts_of(as<WithText>(head).text)};
    case Their::return_query:
      return {Own::return_query, line, texts_of(as<WithText>(head).text)};
    case Their::sql:
      if (as<Sql>(head).is_insert_exec) return other("INSERT ... EXEC");
      return {Own::sql, line, texts_of(as<Sql>(head).text), kNoVariable, variables_of(as<Sql>(head).targets)};
    case Their::call:
      return read_call(as<Call>(head), line);
    case Their::print:
      return {Own::print, line, texts_of(as<WithList>(head).items)};
    case Their::raiserror:
      return {Own::raiserror, line, texts_of(as<Raise>(head).arguments)};
    case Their::throw_error:
      return {Own::throw_error, line, texts_of(as<Raise>(head).arguments)};
    case Their::declare_table:
      return {Own::declare_table, line, {pg::str(as<DeclareTable>(head).columns)}, as<DeclareTable>(head).variable};
    case Their::open:
      return on_variable(Own::open);
    case Their::close:
      return on_variable(Own::close);
    case Their::deallocate:
      return on_variable(Own::deallocate);
    case Their::fetch:
      if (as<Fetch>(head).direction != FETCH_FORWARD || as<Fetch>(head).targets == nullptr)
        return other("any FETCH but FETCH NEXT ... INTO");
      return {Own::fetch, line, {}, as<Fetch>(head).cursor, variables_of(as<Fetch>(head).targets)};
    case Their::go_to:
    case Their::label:
      return other("GOTO");
    case Their::dynamic_sql:
    case Their::system_call:
      return other("dynamic SQL");
    default:
      return other("this kind of statement");
  }
}

// BEGIN and END give a variable no scope, so a block is only its statements.
Statements read(const layout::Head* head) {
  PG(check_stack_depth());
  if (head == nullptr) return {};
  const bool is_list = head->kind == layout::Kind::block || head->kind == layout::Kind::prologue;
  return is_list ? read(as<layout::WithList>(head).items) : Statements{read_one(head)};
}

void renumber(Statements& statements, int shift) {
  for (Statement& statement : statements) {
    if (statement.line > 0) statement.line += shift;
    renumber(statement.body, shift);
    renumber(statement.alternative, shift);
  }
}

}  // namespace

void require_known_version() {
  // The library and the extension have different versions between an upgrade's two steps.
  const pg::Rows versions = pg::query(
      "SELECT extversion, sys.serverproperty('BabelfishVersion')::sys.varchar FROM pg_extension "
      "WHERE extname = 'babelfishpg_tsql'");
  for (const std::string& version : versions.at(0))
    if (std::ranges::find(layout::kVersions, version) == layout::kVersions.end())
      throw Untranslatable("this version of ddlrepl cannot read the routines of Babelfish " + version);
}

Compiled compile(const Source& source) {
  // Compiling this statement already makes the session stop running its own.
  if (source.mentions("parseonly")) give_up("SET PARSEONLY");
  const layout::Function* function = call_until_compiled(source);
  if (function == nullptr || function->oid != source.oid || function->collation != kOwnCacheKey ||
      function->argument_count != static_cast<int>(source.parameters.size()))
    throw Untranslatable("Babelfish has compiled the routine in a form that ddlrepl does not know");

  Compiled compiled{{}, read(function->body)};
  // Babelfish counts from the line at which the session's last new routine had its body.
  const int first_line =
      function->body->line > 0 || compiled.body.empty() ? function->body->line : compiled.body[0].line;
  renumber(compiled.body, source.lines_before_body + 1 - first_line);
  for (int i = 0; i < function->datum_count; i++) {
    const layout::DatumHead* head = function->datums[i];
    const bool is_table = head->kind == layout::DatumKind::table;
    if (!is_table && head->kind != layout::DatumKind::scalar) continue;
    const layout::DataType* type = reinterpret_cast<const layout::Variable*>(head)->type;
    // The session may have compiled the routine before a type was dropped and made again.
    if (OidIsValid(type->oid) && pg::cached<Form_pg_type>(TYPEOID, type->oid) == nullptr)
      give_up(std::string("variable ") + head->name + ", whose type has been dropped,");
    compiled.variables[i] = {in_lower_case(head->name), type->oid, std::max(type->modifier, -1), is_table};
  }
  return compiled;
}

}  // namespace ddlrepl::translate::routines
