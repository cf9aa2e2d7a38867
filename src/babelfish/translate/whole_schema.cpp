// ddlrepl.translated_schema and ddlrepl.translated_pieces: the whole database as a subscriber should have it, for
// ddlrepl clone and ddlrepl diff.

#include "babelfish/server.hpp"
#include "babelfish/translate/ledger.hpp"
#include "babelfish/translate/objects.hpp"
#include "babelfish/translate/routines/translations.hpp"
#include "core/migration.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"
#include "store/extension.hpp"

namespace ddlrepl::translate {
namespace {

core::Pieces all_pieces(const char* function) {
  store::require_superuser(function);
  if (!babelfish::installed())
    pg::fail({.sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
              .text = "there is no T-SQL to translate in this database",
              .hint = "Call this on a Babelfish publisher."});
  if (Ledger().is_outdated())
    pg::fail({.sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
              .text = "this database was translated by an earlier version of ddlrepl",
              .hint = "Run ALTER EXTENSION ddlrepl UPDATE on the publisher.  That brings its subscribers up to date."});
  core::Pieces all;
  const Ledger ledger;
  routines::Translations translations;
  for (const Unit& unit : all_units()) {
    const pg::Scratch scratch;
    // A routine is slow to translate, and the result can depend on other sessions' locks. So where other subscribers
    // have been sent a translation, this is the same one.
    const bool is_recorded = unit.catalog == ProcedureRelationId && ledger.has(unit);
    std::ranges::move(is_recorded ? ledger.pieces_of(unit) : pieces_of(unit, translations), std::back_inserter(all));
  }
  return all;
}

}  // namespace

SQL_FUNCTION(ddlrepl_translated_schema) {
  const pg::OwnSettings settings;
  core::Pieces pieces = all_pieces("translated_schema");
  for (core::Piece& piece : pieces)
    if (piece.kind == PieceKind::role) piece.definition = creation_unless_left_behind(piece.name);
  pg::Rows rows;
  for (const core::MigrationStep& step : core::plan_migration({}, pieces).steps)
    rows.push_back({step.sql, step.kind > PieceKind::column ? "t" : "f"});
  for (const std::string& comment : all_descriptions()) rows.push_back({comment, "t"});
  return pg::result_rows(fcinfo, rows);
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
  return pg::result_rows(fcinfo, rows);
}

}  // namespace ddlrepl::translate
