#include "babelfish/translate/dependents.hpp"

#include "babelfish/translate/routines/source.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"

namespace ddlrepl::translate {
namespace {

bool has_own_name(const Piece& piece) {
  return piece.kind == PieceKind::table || piece.kind == PieceKind::view || piece.kind == PieceKind::domain ||
         piece.kind == PieceKind::sequence || piece.kind == PieceKind::routine;
}

// All of a unit that goes into the translation of a routine that uses it.
core::Strings outline_of(const core::Pieces& pieces) {
  core::Strings outline;
  for (const Piece& piece : pieces) {
    const core::ColumnForm& column = piece.column;
    if (piece.kind == PieceKind::column)
      outline.push_back(core::join(
          {piece.name, column.type, column.collation, column.capacity.family, std::to_string(column.capacity.width),
           std::to_string(column.capacity.detail), column.identity, column.generated},
          " "));
    else if (piece.kind == PieceKind::key)
      outline.push_back(piece.definition);
    else if (has_own_name(piece) || piece.kind == PieceKind::view_column)
      outline.push_back(piece.key + ' ' + piece.qualified_name() + ' ' + piece.version);
  }
  return outline;
}

}  // namespace

void Dependents::note(const Unit& unit, const core::Pieces& before, const core::Pieces& after) {
  if (before.empty() == after.empty() && outline_of(before) == outline_of(after)) return;
  for (const Piece& piece : before)
    if (has_own_name(piece)) names_.insert(pg::split_identifiers(piece.name).at(0));
  if (after.empty() || after[0].kind != PieceKind::index) note_name_of(unit);
}

void Dependents::note_name_of(const Unit& unit) {
  const auto* type = unit.catalog == TypeRelationId ? pg::cached<Form_pg_type>(TYPEOID, unit.oid) : nullptr;
  const char* name = unit.catalog == RelationRelationId    ? PG(get_rel_name(unit.oid))
                     : unit.catalog == ProcedureRelationId ? PG(get_func_name(unit.oid))
                     : type != nullptr                     ? NameStr(type->typname)
                                                           : nullptr;
  if (name != nullptr) names_.insert(name);
}

std::vector<Unit> Dependents::take(const std::set<Unit>& routines) {
  const std::set<std::string> names = std::exchange(names_, {});
  std::vector<Unit> found;
  for (const Unit& unit : routines) {
    const pg::Scratch scratch;
    if (routines::may_name(unit.oid, names)) found.push_back(unit);
  }
  return found;
}

}  // namespace ddlrepl::translate
