// The extended property MS_Description, as COMMENT statements.

#include "babelfish/catalogs.hpp"
#include "babelfish/translate/objects.hpp"
#include "babelfish/translate/routines/translations.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"
#include "store/extension.hpp"

namespace ddlrepl::translate {
namespace {

// The first four columns of sys.babelfish_extended_properties that matter: type, schema, object and column.
using Target = std::array<std::string, 4>;
using Descriptions = std::map<Target, std::string>;

Unit unit_for(const Target& target) {
  const Oid schema = pg::find_schema(target[1]);
  if (target[0] == "SCHEMA") return {NamespaceRelationId, schema};
  if (const Oid relation = pg::find_relation({target[1], target[2]}); OidIsValid(relation) || target[0] != "TYPE")
    return {RelationRelationId, relation};
  return {TypeRelationId,
          PG(GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, CStringGetDatum(target[2].c_str()), schema))};
}

// As COMMENT names it; empty if the subscriber does not have it.
std::string object_among(const core::Pieces& pieces, const Target& target) {
  const std::map<PieceKind, const char*> words{{PieceKind::domain, "DOMAIN "},
                                               {PieceKind::sequence, "SEQUENCE "},
                                               {PieceKind::table, "TABLE "},
                                               {PieceKind::view, "VIEW "}};
  const std::string& column = target[3];
  for (const core::Piece& piece : pieces) {
    if (piece.kind == PieceKind::schema) return "SCHEMA " + piece.name;
    if (column.empty() && words.contains(piece.kind)) return words.at(piece.kind) + piece.qualified_name();
    if (!column.empty() && (piece.kind == PieceKind::column || piece.kind == PieceKind::view_column) &&
        piece.name == pg::identifier(column))
      return "COLUMN " + piece.qualified_table() + '.' + piece.name;
  }
  return "";
}

core::Strings as_comments(const Descriptions& descriptions) {
  core::Strings statements;
  std::map<Unit, core::Pieces> units;
  routines::Translations translations;
  for (const auto& [target, text] : descriptions) {
    const Unit unit = unit_for(target);
    if (!units.contains(unit)) units[unit] = pieces_of(unit, translations);
    if (const std::string object = object_among(units[unit], target); !object.empty())
      statements.push_back("COMMENT ON " + object + " IS " + (text.empty() ? "NULL" : pg::literal(text)));
  }
  return statements;
}

}  // namespace

core::Strings all_descriptions() {
  const pg::Role owner(store::extension_owner());
  Descriptions descriptions;
  for (const core::Strings& row :
       pg::query("SELECT type, schema_name, major_name, minor_name, value FROM sys.babelfish_extended_properties "
                 "WHERE name::text COLLATE \"C\" = 'ms_description'"))
    descriptions[{row[0], row[1], row[2], row[3]}] = row[4];
  return as_comments(descriptions);
}

core::Strings descriptions_changed_since(CommandId command) {
  Descriptions descriptions;
  babelfish::for_each_written_row("babelfish_extended_properties", [&](const babelfish::WrittenRow& row) {
    HeapTupleHeader header = row.tuple->t_data;
    if ((row.removed ? HeapTupleHeaderGetCmax(header) : HeapTupleHeaderGetCmin(header)) < command ||
        row.text("name") != "ms_description")
      return;
    std::string& text =
        descriptions[{row.text("type"), row.text("schema_name"), row.text("major_name"), row.text("minor_name")}];
    if (!row.removed) text = row.text("value");
  });
  return as_comments(descriptions);
}

}  // namespace ddlrepl::translate
