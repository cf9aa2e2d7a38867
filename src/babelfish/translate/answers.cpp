// ddlrepl.view_answers and ddlrepl.view_traits: what a view gives to a T-SQL client, for ddlrepl diff. A PostgreSQL
// client that reads the view itself may get something else, since LIKE and some casts go by the session's dialect.

#include "babelfish/translate/in_tsql.hpp"
#include "babelfish/replay.hpp"
#include "babelfish/row_rules.hpp"
#include "babelfish/server.hpp"
#include "babelfish/translate/translator.hpp"
#include "pg/compat.hpp"
#include "pg/compat_rows.hpp"
#include "pg/sql.hpp"
#include "store/extension.hpp"

extern "C" {
#include "executor/spi.h"
#include "funcapi.h"
#include "rewrite/rewriteHandler.h"
#include "utils/tuplestore.h"
}

namespace ddlrepl::translate {
namespace {

constexpr long kRowsAtOnce = 1000;

constexpr std::string_view kUnrepeatable[] = {
    "getdate",    "getutcdate",  "sysdatetime", "sysutcdatetime",   "sysdatetimeoffset", "now",
    "rand",       "random",      "newid",       "nextval",          "suser_sname",       "gen_random_uuid",
    "suser_name", "system_user", "user_name",   "user_name_sysname"};

struct Traits {
  const char* caveat = nullptr;  // why two servers may rightly give other answers
  bool picks_spelling = false;   // It shows one of several strings that are equal, such as 'a' and 'A '.
  bool calls_tsql = false;
};

// The two functions below are plain server code, for use inside a guard.

void look_at_node(Node* node, Traits& traits) {
  const auto is_float = [&] {
    return getBaseType(exprType(node)) == FLOAT8OID || getBaseType(exprType(node)) == FLOAT4OID;
  };
  if (IsA(node, SQLValueFunction)) traits.caveat = "the clock, the user or chance";
  if (IsA(node, WindowFunc)) traits.caveat = "the order of equal rows";
  if (const auto* call = AS(FuncExpr, node)) {
    const Oid schema = get_func_namespace(call->funcid);
    if (schema != PG_CATALOG_NAMESPACE && strcmp(get_namespace_name(schema), "sys") != 0)
      traits = {.caveat = "a function", .picks_spelling = traits.picks_spelling, .calls_tsql = true};
    else if (std::ranges::count(kUnrepeatable, std::string_view(get_func_name(call->funcid))) > 0)
      traits.caveat = "the clock, the user or chance";
  }
  if (const auto* call = AS(Aggref, node)) {
    const std::string_view name = get_func_name(call->aggfnoid);
    if (name == "min" || name == "max")
      traits.picks_spelling |= OidIsValid(call->aggcollid);
    else if (name == "string_agg" || is_float())
      traits.caveat = "the order in which it reads rows";
  }
  if (const auto* operation = AS(SetOperationStmt, node)) traits.picks_spelling |= operation->groupClauses != NIL;
}

bool look_at(Node* node, void* context) {
  if (node == nullptr) return false;
  check_stack_depth();
  auto& traits = *static_cast<Traits*>(context);
  if (const auto* entry = AS(RangeTblEntry, node)) {
    // Before PostgreSQL 16, a view's query has entries for the view itself, which are in no FROM.
    if (entry->rtekind != RTE_RELATION || entry->relkind != RELKIND_VIEW || !entry->inFromCl) return false;
    Relation view = relation_open(entry->relid, AccessShareLock);
    auto* query = static_cast<Node*>(copyObjectImpl(get_view_query(view)));
    relation_close(view, NoLock);
    return look_at(query, context);
  }
  if (auto* query = AS(Query, node)) {
    if (query->limitCount != nullptr || query->limitOffset != nullptr) traits.caveat = "the order of equal rows";
    traits.picks_spelling |= query->groupClause != NIL || query->distinctClause != NIL;
    return pg::compat::walk_query(query, look_at, context);
  }
  look_at_node(node, traits);
  return pg::compat::walk(node, look_at, context);
}

Traits traits_of_view(const char* function, Oid view) {
  store::require_superuser(function);
  if (!babelfish::loaded() || PG(get_rel_relkind(view)) != RELKIND_VIEW)
    pg::fail({.sqlstate = ERRCODE_WRONG_OBJECT_TYPE,
              .text = std::string(function) + " takes a view on Babelfish",
              .hint = "ddlrepl diff --data calls it for a publication that translates."});
  const pg::OpenRelation open(view, AccessShareLock);
  Traits traits;
  PG(look_at(static_cast<Node*>(copyObjectImpl(get_view_query(open.get()))), &traits));
  return traits;
}

// Plain server code. The rows are read back from their text, as the subscriber reads those of tables.
void store_answers(SPIPlanPtr plan, AttInMetadata* columns, Tuplestorestate* store) {
  Portal cursor = SPI_cursor_open(nullptr, plan, nullptr, nullptr, true);
  const int count = cursor->tupDesc->natts;
  if (count != columns->tupdesc->natts)
    ereport(ERROR, (errcode(ERRCODE_DATATYPE_MISMATCH), errmsg("the view has %d columns", count),
                    errhint("List as many after AS.")));
  MemoryContext memory = AllocSetContextCreate(CurrentMemoryContext, "ddlrepl", ALLOCSET_DEFAULT_SIZES);
  for (SPI_cursor_fetch(cursor, true, kRowsAtOnce); SPI_processed > 0; SPI_cursor_fetch(cursor, true, kRowsAtOnce)) {
    SPITupleTable* rows = SPI_tuptable;
    MemoryContext before = MemoryContextSwitchTo(memory);
    auto** values = static_cast<char**>(palloc(count * sizeof(char*)));
    for (uint64 row = 0; row < rows->numvals; row++) {
      for (int i = 0; i < count; i++) values[i] = SPI_getvalue(rows->vals[row], rows->tupdesc, i + 1);
      tuplestore_puttuple(store, BuildTupleFromCStrings(columns, values));
    }
    MemoryContextSwitchTo(before);
    MemoryContextReset(memory);
    SPI_freetuptable(rows);
  }
  SPI_cursor_close(cursor);
}

}  // namespace

SQL_FUNCTION(ddlrepl_view_traits) {
  const Traits traits = traits_of_view("view_traits", PG_GETARG_OID(0));
  return pg::result_row(fcinfo, {pg::to_text(pg::str(traits.caveat)), BoolGetDatum(traits.picks_spelling)});
}

SQL_FUNCTION(ddlrepl_view_answers) {
  const Oid view = PG_GETARG_OID(0);
  const Traits traits = traits_of_view("view_answers", view);
  pg::result_rows(fcinfo, {});
  auto* result = reinterpret_cast<ReturnSetInfo*>(fcinfo->resultinfo);
  // The caller has given the columns, and knows them. The server would free them if they were handed back.
  AttInMetadata* columns = PG(TupleDescGetAttInMetadata(std::exchange(result->setDesc, nullptr)));
  pg::OwnSettings settings;
  settings.force("bytea_output", "escape");
  if (const auto place = babelfish::traits_of(view); !place->database.empty()) {
    // A T-SQL function finds its tables in the session's logical database, and Babelfish's own ones look for types.
    if (traits.calls_tsql) babelfish::enter_database(place->database);
    settings.force("search_path", place->search_path);
  }
  // The view may call its owner's code, which must not run as a superuser.
  const pg::Role owner(pg::cached<Form_pg_class>(RELOID, view)->relowner,
                       SECURITY_LOCAL_USERID_CHANGE | SECURITY_RESTRICTED_OPERATION);
  const std::string sql = "TABLE " + pg::qualified(pg::name_of(view));
  PG(SPI_connect());
  SPIPlanPtr plan = PG(SPI_prepare(sql.c_str(), 0, nullptr));
  {
    const InTsql dialect;
    PG(store_answers(plan, columns, result->setResult));
  }
  PG(SPI_finish());
  return 0;
}

}  // namespace ddlrepl::translate
