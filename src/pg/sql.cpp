#include "pg/sql.hpp"

#include "pg/hooks.hpp"
#include "pg/session.hpp"

extern "C" {
#include "common/keywords.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "parser/parse_func.h"
#include "parser/parser.h"
#include "parser/scanner.h"
#include "utils/snapmgr.h"
#include "utils/tuplestore.h"
#include "utils/varlena.h"
}

namespace ddlrepl::pg {

std::string identifier(const std::string& name) { return PG(quote_identifier(name.c_str())); }

std::string qualified(const core::QualifiedName& name) { return identifier(name.schema) + '.' + identifier(name.name); }

std::string literal(const std::string& text) { return PG(quote_literal_cstr(text.c_str())); }

std::string identifier_list(const core::Strings& names) {
  core::Strings quoted;
  for (const std::string& name : names) quoted.push_back(identifier(name));
  return core::join(quoted, ", ");
}

core::Strings split_identifiers(const std::string& list) {
  List* names = NIL;
  if (!PG(SplitIdentifierString(pstrdup(list.c_str()), ',', &names)))
    fail({.sqlstate = ERRCODE_INVALID_PARAMETER_VALUE, .text = "invalid list of names " + quoted(list)});
  const auto result = items<char>(names);
  return {result.begin(), result.end()};
}

std::string text_of(Datum value) { return PG(TextDatumGetCString(value)); }

std::string text_of(Datum value, Oid type) {
  return guarded([&] {
    Oid output = InvalidOid;
    bool varlena = false;
    getTypeOutputInfo(type, &output, &varlena);
    return OidOutputFunctionCall(output, value);
  });
}

Datum to_text(const std::string& text) { return PG(CStringGetTextDatum(text.c_str())); }

Datum to_text_array(const core::Strings& texts) {
  std::vector<Datum> items;
  for (const std::string& text : texts) items.push_back(to_text(text));
  return PointerGetDatum(
      PG(construct_array(items.data(), static_cast<int>(items.size()), TEXTOID, -1, false, TYPALIGN_INT)));
}

Array read_array(Datum array) {
  ArrayType* whole = PG(DatumGetArrayTypeP(array));
  ArrayIterator iterator = PG(array_create_iterator(whole, 0, nullptr));
  Array result{ARR_ELEMTYPE(whole)};
  Datum value = 0;
  for (bool null = false; PG(array_iterate(iterator, &value, &null));)
    result.elements.push_back(null ? Field() : value);
  return result;
}

core::Strings names_in_array(Datum array) {
  const auto [type, elements] = read_array(array);
  core::Strings names;
  for (const Field& name : elements) {
    if (!name)
      fail(
          {.sqlstate = ERRCODE_NULL_VALUE_NOT_ALLOWED, .text = "a name in the array is null", .hint = "Leave it out."});
    names.push_back(type == NAMEOID ? NameStr(*DatumGetName(*name)) : text_of(*name));
  }
  return names;
}

Oid find_function(const core::QualifiedName& name, const std::vector<Oid>& argument_types) {
  return guarded([&] {
    List* path =
        lappend(lappend(NIL, makeString(pstrdup(name.schema.c_str()))), makeString(pstrdup(name.name.c_str())));
    return LookupFuncName(path, static_cast<int>(argument_types.size()), argument_types.data(), false);
  });
}

Field call(Oid function, const std::vector<Field>& arguments) {
  return guarded([&] {
    const auto count = static_cast<short>(arguments.size());
    FmgrInfo info;
    fmgr_info(function, &info);
    auto* invocation = static_cast<FunctionCallInfo>(palloc0(SizeForFunctionCallInfo(count)));
    InitFunctionCallInfoData(*invocation, &info, count, InvalidOid, nullptr, nullptr);
    for (int i = 0; i < count; i++) invocation->args[i] = {arguments[i].value_or(0), !arguments[i]};
    const Datum result = FunctionCallInvoke(invocation);
    return invocation->isnull ? Field() : result;
  });
}

Datum result_row(FunctionCallInfo fcinfo, const std::vector<Field>& fields) {
  return pg::guarded([&] {
    auto* values = static_cast<Datum*>(palloc(fields.size() * sizeof(Datum)));
    auto* nulls = static_cast<bool*>(palloc(fields.size() * sizeof(bool)));
    for (std::size_t i = 0; i < fields.size(); i++) {
      values[i] = fields[i].value_or(0);
      nulls[i] = !fields[i];
    }
    TupleDesc columns = nullptr;
    get_call_result_type(fcinfo, nullptr, &columns);
    return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(columns), values, nulls));
  });
}

core::Tokens scan(const std::string& sql) {
  core_yy_extra_type state;
  core_yyscan_t scanner = PG(scanner_init(sql.c_str(), &state, &ScanKeywords, ScanKeywordTokens));
  state.escape_string_warning = false;
  core::Tokens tokens;
  core_YYSTYPE value;
  YYLTYPE at = 0;
  while (const int code = PG(core_yylex(&value, &at, scanner))) {
    // The scanner ends the current token with a zero byte in its copy of the text.
    const std::string text = state.scanbuf + at;
    const int keyword = ScanKeywordLookup(text.c_str(), &ScanKeywords);
    const std::size_t begin = at;
    tokens.push_back({{begin, begin + text.size()},
                      keyword >= 0 ? GetScanKeyword(keyword, &ScanKeywords)
                      : code < 256 ? text
                                   : ""});
  }
  PG(scanner_finish(scanner));
  return tokens;
}

std::vector<RawStmt*> parse(const std::string& sql) {
  const Swap<bool> quiet(escape_string_warning, false);
  return items<RawStmt>(PG(raw_parser(sql.c_str(), RAW_PARSE_DEFAULT)));
}

Rows query(const std::string& sql, const std::vector<Value>& parameters) {
  const OwnSettings settings;
  const OwnWork own_work;
  const FreshSnapshot snapshot;
  std::vector<Oid> types(parameters.size(), TEXTOID);
  std::vector<Datum> values;
  std::string nulls;
  for (const Value& parameter : parameters) {
    values.push_back(parameter ? to_text(*parameter) : 0);
    nulls += parameter ? ' ' : 'n';
  }
  guarded([&] {
    SPI_connect();
    SPIPlanPtr plan = SPI_prepare(sql.c_str(), static_cast<int>(types.size()), types.data());
    const int code =
        SPI_execute_snapshot(plan, values.data(), nulls.c_str(), GetActiveSnapshot(), InvalidSnapshot, false, true, 0);
    if (code < 0) elog(ERROR, "ddlrepl could not run a query: %s", SPI_result_code_string(code));
  });
  Rows rows;
  const SPITupleTable* table = SPI_tuptable;
  for (uint64 row = 0; table != nullptr && row < table->numvals; row++) {
    rows.emplace_back();
    for (int column = 1; column <= table->tupdesc->natts; column++)
      rows.back().push_back(str(PG(SPI_getvalue(table->vals[row], table->tupdesc, column))));
  }
  PG(SPI_finish());
  return rows;
}

core::Strings query_column(const std::string& sql, const std::vector<Value>& parameters) {
  core::Strings column;
  for (core::Strings& row : query(sql, parameters)) column.push_back(std::move(row.at(0)));
  return column;
}

Datum result_rows(FunctionCallInfo fcinfo, const Rows& rows) {
  auto* result = reinterpret_cast<ReturnSetInfo*>(fcinfo->resultinfo);
  if (result == nullptr || (result->allowedModes & SFRM_Materialize) == 0)
    fail(
        {.sqlstate = ERRCODE_FEATURE_NOT_SUPPORTED, .text = "this function returns a set", .hint = "Call it in FROM."});
  if (PG(get_call_result_type(fcinfo, nullptr, nullptr)) != TYPEFUNC_COMPOSITE)
    fail({.sqlstate = ERRCODE_FEATURE_NOT_SUPPORTED,
          .text = "this function does not know the types of its columns",
          .hint = "Call it in FROM, and list them after AS."});
  AttInMetadata* columns = guarded([&] {
    MemoryContext before = MemoryContextSwitchTo(result->econtext->ecxt_per_query_memory);
    get_call_result_type(fcinfo, nullptr, &result->setDesc);
    result->returnMode = SFRM_Materialize;
    result->setResult = tuplestore_begin_heap(true, false, work_mem);
    MemoryContextSwitchTo(before);
    return TupleDescGetAttInMetadata(result->setDesc);
  });
  for (const core::Strings& row : rows) {
    std::vector<char*> values;
    for (const std::string& value : row) values.push_back(const_cast<char*>(value.c_str()));
    PG(tuplestore_puttuple(result->setResult, BuildTupleFromCStrings(columns, values.data())));
  }
  return 0;
}

std::string in_utf8(const std::string& text) {
  const int encoding = GetDatabaseEncoding();
  if (encoding == PG_UTF8 || encoding == PG_SQL_ASCII || encoding == PG_MULE_INTERNAL) return text;
  return PG(pg_server_to_any(text.c_str(), static_cast<int>(text.size()), PG_UTF8));
}

}  // namespace ddlrepl::pg
