// Views. One is translated if its query is, and all that the query reads.

#include "babelfish/translate/objects.hpp"
#include "babelfish/translate/translator.hpp"
#include "pg/columns.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"
#include "store/extension.hpp"

extern "C" {
#include "catalog/pg_rewrite.h"
#include "parser/scansup.h"
}

namespace ddlrepl::translate {
namespace {

constexpr const char* kSource = R"(
  SELECT coalesce((SELECT definition::text FROM sys.babelfish_view_def d JOIN sys.babelfish_namespace_ext n USING (dbid)
                   WHERE n.nspname = $2::name AND lower(d.schema_name::text COLLATE "C") = lower(n.orig_name::text COLLATE "C")
                     AND d.object_name::text COLLATE "C" = $3 LIMIT 1), pg_get_viewdef($1::oid)))";

std::string tree_of(Oid view) {
  const auto rule = pg::cached_row(RULERELNAME, view, CStringGetDatum("_RETURN"));
  if (!rule) give_up("a view without a query");
  return rule->text(Anum_pg_rewrite_ev_action);
}

// For each view that has been looked at: how many layers of views lie under it, or nothing if it has no translation.
using Depths = std::map<Oid, std::optional<std::int32_t>>;

std::string translate_query(const std::string& tree, Piece& piece, Depths& depths);

std::optional<std::int32_t> depth_of(Oid relation, Depths& depths) {
  const auto* row = pg::cached<Form_pg_class>(RELOID, relation);
  if (!is_translated_schema(row->relnamespace)) return std::nullopt;
  if (row->relkind == RELKIND_PARTITIONED_TABLE || (row->relkind == RELKIND_RELATION && !row->relhassubclass)) return 0;
  if (row->relkind != RELKIND_VIEW || is_shipped(pg::name_of(relation))) return std::nullopt;
  if (!depths.emplace(relation, std::nullopt).second) return depths[relation];
  try {
    Piece other;
    translate_query(tree_of(relation), other, depths);
    return depths[relation] = other.rank + 1;
  } catch (const Untranslatable&) {
    return std::nullopt;
  }
}

std::string translate_query(const std::string& tree, Piece& piece, Depths& depths) {
  Translator translator(piece.support);
  std::string sql = translator.select(static_cast<Query*>(linitial(AS(List, read_tree(tree)))));
  for (Oid relation : translator.relations_read()) {
    const std::optional<std::int32_t> depth = depth_of(relation, depths);
    if (!depth) give_up(pg::name_of(relation).text() + ", which it reads,");
    piece.rank = std::max(piece.rank, *depth);
  }
  return sql;
}

void add_translation(const pg::OpenRelation& view, Piece piece, core::Pieces& pieces) {
  const Oid oid = RelationGetRelid(view.get());
  const std::string tree = tree_of(oid);
  Depths depths;
  const std::string query = translate_query(tree, piece, depths);
  piece.version = digest(tree);
  core::Strings names;
  for (const FormData_pg_attribute& attribute : pg::columns_of(view)) {
    names.push_back(column_name(oid, attribute.attnum));
    pieces.push_back({.kind = PieceKind::view_column,
                      .key = piece.key + '/' + std::to_string(attribute.attnum),
                      .parent = piece.key,
                      .schema = piece.schema,
                      .table = piece.name,
                      .name = names.back()});
  }
  piece.definition = (names.empty() ? "" : '(' + core::join(names, ", ") + ") ") + "AS " + query;
  if (RelationHasCheckOption(view.get()))
    piece.definition += RelationHasLocalCheckOption(view.get()) ? " WITH LOCAL CHECK OPTION" : " WITH CHECK OPTION";
  pieces.push_back(std::move(piece));
}

}  // namespace

std::optional<std::int32_t> layers_of_views(Oid relation) {
  Depths depths;
  return depth_of(relation, depths);
}

// Babelfish stores the names of a table's columns in lower case, but those of a view as they were written. PostgreSQL
// would want them quoted, so they are folded too, unless two of them would then be the same.
std::string column_name(Oid relation, AttrNumber column) {
  const auto folded = [](const char* name) {
    return std::string(PG(downcase_identifier(name, static_cast<int>(strlen(name)), false, false)));
  };
  const char* name = PG(get_attname(relation, column, false));
  const std::string lower = folded(name);
  if (lower == name || PG(get_rel_relkind(relation)) != RELKIND_VIEW) return pg::identifier(name);
  const pg::OpenRelation view(relation, AccessShareLock);
  for (const FormData_pg_attribute& other : pg::columns_of(view))
    if (other.attnum != column && folded(NameStr(other.attname)) == lower) return pg::identifier(name);
  return pg::identifier(lower);
}

void add_view(Oid view, core::Pieces& pieces) {
  PG(LockRelationOid(view, AccessShareLock));
  if (PG(get_rel_relkind(view)) != RELKIND_VIEW) return;
  const core::QualifiedName name = pg::name_of(view);
  if (is_shipped(name)) return;
  const pg::OpenRelation open(view, NoLock);
  const Piece piece = relation_piece(PieceKind::view, view);
  try {
    add_translation(open, piece, pieces);
  } catch (const Untranslatable& reason) {
    const pg::Role owner(store::extension_owner());
    pieces.push_back(untranslated(piece.key, "view", piece.qualified_name(), reason.what(),
                                  pg::query_column(kSource, {std::to_string(view), name.schema, name.name}).at(0)));
  }
  add_surroundings(open, pieces);
}

}  // namespace ddlrepl::translate
