#include "core/translated_piece.hpp"

#include "core/json_fields.hpp"

namespace ddlrepl::core {
namespace json {

auto labels(As<PieceKind>) {
  return std::array{"schema",           "role",        "domain",       "sequence",    "table",
                    "column",           "check",       "padded index", "key",         "index",
                    "replica identity", "foreign key", "column rule",  "view",        "view column",
                    "routine",          "trigger",     "grant",        "untranslated"};
}

template <class V>
void fields(V& v, Piece& piece) {
  v.required("kind", piece.kind);
  v.required("key", piece.key);
  v("parent", piece.parent);
  v("schema", piece.schema);
  v("table", piece.table);
  v("name", piece.name);
  v("definition", piece.definition);
  v("version", piece.version);
  v("rank", piece.rank);
  v("implicit", piece.implicit);
  v("not_null", piece.not_null);
  v("unique", piece.is_unique);
  v("padded", piece.has_padded_index);
  v("type", piece.column.type);
  v("collation", piece.column.collation);
  v("family", piece.column.capacity.family);
  v("width", piece.column.capacity.width);
  v("detail", piece.column.capacity.detail);
  v("default", piece.column.default_value);
  v("generated", piece.column.generated);
  v("identity", piece.column.identity);
  v("partition_of", piece.partition_of);
  v("bound", piece.bound);
  v("object_kind", piece.object_kind);
  v("undo", piece.undo);
  if (piece.kind == PieceKind::routine) v("support", piece.support);
}

}  // namespace json

const char* to_string(PieceKind kind) { return labels(json::As<PieceKind>{}).at(static_cast<std::size_t>(kind)); }

Json encode_pieces(const Pieces& pieces) { return json::write(pieces); }

Pieces decode_pieces(const Json& json) { return json::read<Pieces>(json, "pieces"); }

}  // namespace ddlrepl::core
