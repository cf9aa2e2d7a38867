#include "babelfish/translate/renewal.hpp"

#include "babelfish/translate/objects.hpp"
#include "pg/sql.hpp"

namespace ddlrepl::translate {
namespace {

// The keys of the pieces that need an object, or a column of it, directly or not. A view needs it through its rule, and
// a foreign key needs a key through its index. With $4, only views and computed columns count as needing the object
// itself.
constexpr const char* kDependents = R"(
  WITH RECURSIVE found (catalog, object, part) AS (
    SELECT $1::oid, $2::oid, $3::integer
    UNION
    SELECT CASE WHEN coalesce(ev_class, adrelid) IS NULL THEN classid ELSE 'pg_class'::regclass END,
           coalesce(ev_class, adrelid, objid), coalesce(adnum, objsubid)
    FROM found JOIN pg_depend ON (refclassid, refobjid) = (catalog, object) AND part IN (0, refobjsubid)
      LEFT JOIN pg_rewrite r ON (r.tableoid, r.oid) = (classid, objid)
      LEFT JOIN pg_attrdef d ON (d.tableoid, d.oid) = (classid, objid)
    WHERE NOT $4::boolean OR (object, part) <> ($2::oid, $3::integer) OR coalesce(ev_class, adrelid) IS NOT NULL)
  SELECT concat_ws('/', catalog, object, nullif(part, 0)) FROM found
  WHERE NOT $4::boolean OR (object, part) <> ($2::oid, $3::integer))";

// A column that is only converted stays, and so do its indexes and constraints.
void add_dependents(const Piece& piece, bool is_converted, std::set<std::string>& keys) {
  const core::Strings address = core::split(piece.key + "/0", "/");
  for (std::string& key : pg::query_column(kDependents, {address[0], address[1], address[2], is_converted ? "t" : "f"}))
    keys.insert(std::move(key));
}

// The key of a padded index, and that of a replica identity, have that of their index or constraint in them.
std::string key_of_owner(const Piece& piece) {
  if (piece.kind == PieceKind::padded_index) return piece.key.substr(0, piece.key.rfind('/'));
  if (piece.kind != PieceKind::replica_identity) return piece.key;
  return key_of({RelationRelationId, pg::to_oid(piece.key.substr(piece.key.rfind(' ') + 1))});
}

}  // namespace

void outdate_changed_pieces(core::Pieces& before, const core::Pieces& after) {
  std::map<std::string, const Piece*> present;
  for (const Piece& piece : after) present[piece.key] = &piece;
  std::set<std::string> remade;
  for (Piece& old : before) {
    if (!present.contains(old.key) || old.implicit) continue;
    const Piece& piece = *present.at(old.key);
    const bool is_rewritten = old.definition != piece.definition;
    if (piece.kind == PieceKind::view || piece.kind == PieceKind::check) {
      if (is_rewritten) old.version = "outdated";
    } else if (piece.kind == PieceKind::schema) {
      old.version = "outdated";  // That makes the functions that come with it.
    } else if (piece.kind == PieceKind::column) {
      // PostgreSQL before 17 cannot change the expression of a column.
      const bool is_recomputed = old.column.generated != piece.column.generated;
      if (is_recomputed || old.column.type != piece.column.type) add_dependents(piece, !is_recomputed, remade);
    } else if (piece.kind == PieceKind::key || piece.kind == PieceKind::index) {
      if (is_rewritten || old.has_padded_index != piece.has_padded_index) add_dependents(piece, false, remade);
    }
  }
  // Under another key, a piece is dropped and then created. Without a definition, it is not like the new one either.
  for (Piece& old : before) {
    if (old.kind == PieceKind::table || !remade.contains(key_of_owner(old))) continue;
    old.key += " outdated";
    old.definition.clear();
  }
}

}  // namespace ddlrepl::translate
