// ddlrepl.translated_schema and ddlrepl.translated_pieces: the whole database as a subscriber should have it, for
// ddlrepl clone and ddlrepl diff.

#include "babelfish/server.hpp"
#include "babelfish/translate/existing_rows.hpp"
#include "babelfish/translate/objects.hpp"
#include "core/migration.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"
#include "store/extension.hpp"

extern "C" {
#include "funcapi.h"
#include "utils/tuplestore.h"
}

namespace ddlrepl::translate {
namespace {

core::Pieces all_pieces(const char* function) {
  store::require_superuser(function);
  if (!babelfish::installed())
    pg::fail({.sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
              .text = "there is no T-SQL to translate in this database",
              .hint = "Call this on a Babelfish publisher."});
  core::Pieces all;
  for (const Unit& unit : all_units()) {
    const pg::Scratch scratch;
    std::ranges::move(pieces_of(unit), std::back_inserter(all));
  }
  return all;
}

Datum return_rows(FunctionCallInfo fcinfo, const pg::Rows& rows) {
  auto* result = reinterpret_cast<ReturnSetInfo*>(fcinfo->resultinfo);
  if (result == nullptr || (result->allowedModes & SFRM_Materialize) == 0)
    pg::fail(
        {.sqlstate = ERRCODE_FEATURE_NOT_SUPPORTED, .text = "this function returns a set", .hint = "Call it in FROM."});
  AttInMetadata* columns = pg::guarded([&] {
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

}  // namespace

SQL_FUNCTION(ddlrepl_translated_schema) {
  const pg::OwnSettings settings;
  core::Pieces pieces = all_pieces("translated_schema");
  for (core::Piece& piece : pieces)
    if (piece.kind == PieceKind::foreign_key) allow_for_trailing_blanks(piece);
  pg::Rows rows;
  for (const core::MigrationStep& step : core::plan_migration({}, pieces).steps)
    rows.push_back({step.sql, step.kind > PieceKind::column ? "t" : "f"});
  for (const std::string& comment : all_descriptions()) rows.push_back({comment, "t"});
  return return_rows(fcinfo, rows);
}

SQL_FUNCTION(ddlrepl_translated_pieces) {
  const pg::OwnSettings settings;
  pg::Rows rows;
  for (const core::Piece& piece : all_pieces("translated_pieces")) {
    const core::ColumnForm& column = piece.column;
    const char* filled_by = !column.generated.empty()       ? "expression"
                            : !column.identity.empty()      ? "identity"
                            : !column.default_value.empty() ? "default"
                                                            : "";
    rows.push_back({core::to_string(piece.kind), piece.schema, piece.table, piece.name, column.type, column.collation,
                    piece.not_null ? "t" : "f", filled_by, piece.is_unique ? "t" : "f", piece.implicit ? "t" : "f"});
  }
  return return_rows(fcinfo, rows);
}

}  // namespace ddlrepl::translate
