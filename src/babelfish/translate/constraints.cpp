// Keys, foreign keys, checks and indexes.

#include "babelfish/translate/objects.hpp"
#include "babelfish/translate/translator.hpp"
#include "catalog/identity.hpp"
#include "pg/compat_rows.hpp"
#include "pg/sql.hpp"

extern "C" {
#include "catalog/pg_am.h"
}

namespace ddlrepl::translate {
namespace {

using Columns = std::vector<AttrNumber>;

Form_pg_attribute attribute_of(Oid table, AttrNumber column) {
  return pg::form<Form_pg_attribute>(PG(SearchSysCacheCopy2(ATTNUM, ObjectIdGetDatum(table), Int16GetDatum(column))));
}

std::string name_list(Oid table, const Columns& columns) {
  core::Strings names;
  for (AttrNumber column : columns) names.push_back(PG(get_attname(table, column, false)));
  return '(' + pg::identifier_list(names) + ')';
}

std::string printed(PGFunction print, Oid object) {
  return pg::text_of(PG(DirectFunctionCall1(print, ObjectIdGetDatum(object))));
}

// What follows the key's columns.
std::string included_columns(const FormData_pg_index& index) {
  const int16* columns = index.indkey.values;
  if (index.indnatts == index.indnkeyatts) return "";
  return " INCLUDE " + name_list(index.indrelid, {columns + index.indnkeyatts, columns + index.indnatts});
}

// T-SQL lets a unique column hold one NULL.
std::string treatment_of_nulls(const FormData_pg_index& index) {
  return pg::compat::has_nulls_not_distinct(index) && !index.indisprimary ? " NULLS NOT DISTINCT" : "";
}

bool is_computed(Oid table, AttrNumber column) { return attribute_of(table, column)->attgenerated != '\0'; }

// A computed column is not sent. An apply worker refuses to update a table that has one in its primary key. And from
// PostgreSQL 16 on, it looks for a row without a key through any index that begins with a column that is sent, and
// silently misses the row if a later column of the index is not.
std::string define_key(const FormData_pg_constraint& constraint) {
  const auto* index = pg::cached<Form_pg_index>(INDEXRELID, constraint.conindid);
  Columns columns(index->indkey.values, index->indkey.values + index->indnkeyatts);
  std::stable_partition(columns.begin(), columns.end(),
                        [&](AttrNumber column) { return is_computed(constraint.conrelid, column); });
  const bool is_sent = !is_computed(constraint.conrelid, columns.front());
  return (index->indisprimary && is_sent ? "PRIMARY KEY" : "UNIQUE" + treatment_of_nulls(*index)) + ' ' +
         name_list(constraint.conrelid, columns) + included_columns(*index);
}

bool is_found_by_whole_row(Oid table) {
  return catalog::lacks_identity(table) ||
         pg::cached<Form_pg_class>(RELOID, table)->relreplident == REPLICA_IDENTITY_FULL;
}

Columns columns_in(const pg::CatalogRow& row, AttrNumber field) {
  Columns columns;
  for (const pg::Field& number : pg::read_array(row.field(field).value()).elements)
    columns.push_back(DatumGetInt16(number.value()));
  return columns;
}

std::string define_foreign_key(const pg::CatalogRow& row) {
  const auto* key = row.form<Form_pg_constraint>();
  const Columns from = columns_in(row, Anum_pg_constraint_conkey);
  const Columns to = columns_in(row, Anum_pg_constraint_confkey);
  if (!is_translated_schema(PG(get_rel_namespace(key->confrelid)))) give_up("the table that it references");
  for (std::size_t i = 0; i < from.size(); i++) {
    const auto* here = attribute_of(key->conrelid, from[i]);
    const auto* there = attribute_of(key->confrelid, to[i]);
    const Type a = type_of(here->atttypid);
    const Type b = type_of(there->atttypid);
    const bool are_alike = a.family == b.family || (a.is_string() && b.is_string()) || (a.has_date() && b.has_date()) ||
                           (a.is_integer() && b.is_number());
    if (!are_alike || a.family == Family::opaque) give_up("a reference from " + a.name() + " to " + b.name());
    if (here->attcollation != there->attcollation) give_up("a reference to a column of another collation");
  }
  std::string sql = "FOREIGN KEY " + name_list(key->conrelid, from) + " REFERENCES " +
                    pg::qualified(pg::name_of(key->confrelid)) + ' ' + name_list(key->confrelid, to);
  if (key->confmatchtype == FKCONSTR_MATCH_FULL) sql += " MATCH FULL";
  static const std::map<char, const char*> kActions{{FKCONSTR_ACTION_RESTRICT, "RESTRICT"},
                                                    {FKCONSTR_ACTION_CASCADE, "CASCADE"},
                                                    {FKCONSTR_ACTION_SETNULL, "SET NULL"},
                                                    {FKCONSTR_ACTION_SETDEFAULT, "SET DEFAULT"}};
  if (kActions.contains(key->confupdtype)) sql += std::string(" ON UPDATE ") + kActions.at(key->confupdtype);
  if (kActions.contains(key->confdeltype)) sql += std::string(" ON DELETE ") + kActions.at(key->confdeltype);
  return sql;
}

void define_constraint(const pg::CatalogRow& row, Piece& piece) {
  const auto* constraint = row.form<Form_pg_constraint>();
  if (constraint->contype == CONSTRAINT_CHECK) {
    Node* condition = read_tree(row.text(Anum_pg_constraint_conbin));
    piece.definition = "CHECK (" + Translator(piece.support, constraint->conrelid).term(condition).sql + ')';
  } else if (constraint->contype == CONSTRAINT_FOREIGN) {
    piece.definition = define_foreign_key(row);
  } else if (constraint->contype == CONSTRAINT_EXCLUSION) {
    give_up("an exclusion constraint");
  } else {
    piece.definition = define_key(*constraint);
  }
  if (constraint->condeferrable) piece.version = constraint->condeferred ? " INITIALLY DEFERRED" : " DEFERRABLE";
  if (!constraint->convalidated) piece.version += " NOT VALID";
  piece.definition += piece.version;
}

void add_replica_identity(const pg::OpenRelation& table, Piece piece, core::Pieces& pieces) {
  const char identity = table->rd_rel->relreplident;
  const Oid index = identity == REPLICA_IDENTITY_INDEX ? pg::replica_identity_index(table) : InvalidOid;
  // Events say by themselves where ddlrepl has set FULL.
  const bool is_full =
      identity == REPLICA_IDENTITY_FULL && !catalog::has_managed_identity(RelationGetRelid(table.get()));
  if (!is_full && !OidIsValid(index)) return;
  piece.kind = PieceKind::replica_identity;
  piece.key = piece.parent + "/identity " + std::to_string(index);
  piece.definition = OidIsValid(index) ? "USING INDEX " + pg::identifier(pg::name_of(index).name) : "FULL";
  pieces.push_back(std::move(piece));
}

// T-SQL's varchar and varbinary, which compare as if the shorter value were padded.
bool is_padded_to_compare(Oid table, AttrNumber column) {
  const Type type = type_of(attribute_of(table, column)->atttypid);
  return type.base >= FirstNormalObjectId && (type.family == Family::varchar || type.name() == "varbinary");
}

std::string define_index(const pg::CatalogRow& row, Piece& piece) {
  const auto* index = row.form<Form_pg_index>();
  if (pg::cached<Form_pg_class>(RELOID, index->indexrelid)->relam != BTREE_AM_OID)
    give_up("an index that is not a B-tree, such as a full-text index,");
  Translator translator(piece.support, index->indrelid);
  const auto* options = reinterpret_cast<int2vector*>(row.field(Anum_pg_index_indoption).value());
  const auto* collations = reinterpret_cast<oidvector*>(row.field(Anum_pg_index_indcollation).value());
  const std::string tree = row.text(Anum_pg_index_indexprs);
  const std::vector<Node*> expressions = pg::items<Node>(tree.empty() ? NIL : AS(List, read_tree(tree)));
  auto next = expressions.begin();
  core::Strings keys;
  for (int i = 0; i < index->indnkeyatts; i++) {
    const AttrNumber number = index->indkey.values[i];
    const auto* column = number > 0 ? attribute_of(index->indrelid, number) : nullptr;
    std::string key =
        column != nullptr ? pg::identifier(NameStr(column->attname)) : '(' + translator.term(*next++).sql + ')';
    // The worker passes over an expression; see define_key.
    if (i > 0 && column != nullptr && column->attgenerated != '\0' && is_found_by_whole_row(index->indrelid)) {
      key = "(COALESCE(" + key + "))";
      piece.version = "with expressions";
    }
    const bool pads =
        piece.kind == PieceKind::padded_index && column != nullptr && is_padded_to_compare(index->indrelid, number);
    const bool pads_string = pads && OidIsValid(column->attcollation);
    if (pads && !pads_string) key = "rtrim(" + key + ", decode('00', 'hex'))";
    if (column == nullptr || column->attcollation != collations->values[i])
      key += translator.collate(collations->values[i]);
    if (pads_string) key += " bpchar_ops";
    const bool descends = (options->values[i] & INDOPTION_DESC) != 0;
    if (descends) key += " DESC";
    if (((options->values[i] & INDOPTION_NULLS_FIRST) != 0) != descends)
      key += descends ? " NULLS LAST" : " NULLS FIRST";
    keys.push_back(key);
  }
  const std::string filter = row.text(Anum_pg_index_indpred);
  return '(' + core::join(keys, ", ") + ')' + included_columns(*index) + treatment_of_nulls(*index) +
         (filter.empty() ? "" : " WHERE " + translator.term(read_tree(filter)).sql);
}

Piece padded_index_for(const Piece& owner, const std::string& name) {
  return {.kind = PieceKind::padded_index,
          .key = owner.key + "/padded",
          .parent = owner.parent,
          .schema = owner.schema,
          .table = owner.table,
          .name = derived_name(name, core::kPaddedIndexSuffix)};
}

// A key cannot have an operator class of its own, so a second index makes it ignore padding. That one also serves the
// foreign keys and the translated queries, and the first serves those that the application writes.
void pad_unique_index(Oid oid, Piece& owner, core::Pieces& pieces) {
  const pg::CatalogRow row = pg::cached_row(INDEXRELID, oid).value();
  const auto* index = row.form<Form_pg_index>();
  Columns padded(index->indkey.values, index->indkey.values + index->indnkeyatts);
  std::erase_if(padded,
                [&](AttrNumber column) { return column == 0 || !is_padded_to_compare(index->indrelid, column); });
  if (owner.implicit || !index->indisunique || !index->indimmediate || padded.empty()) return;
  const auto partitions = [&](AttrNumber column) {
    return is_partition_key(index->indrelid, NameStr(attribute_of(index->indrelid, column)->attname));
  };
  if (std::ranges::any_of(padded, partitions))
    return pieces.push_back(untranslated(owner.key, "padding", pg::qualified(pg::name_of(oid)),
                                         "the key of a partitioned table cannot ignore trailing blanks or zeros",
                                         printed(pg_get_indexdef, oid)));
  Piece piece = padded_index_for(owner, pg::name_of(oid).name);
  piece.is_unique = true;
  piece.definition = define_index(row, piece);
  owner.has_padded_index = true;
  pieces.push_back(std::move(piece));
}

// When a referenced row goes, its foreign keys look for strings in a way that no ordinary index serves.
void pad_foreign_key(const pg::CatalogRow& row, const Piece& owner, core::Pieces& pieces) {
  const auto* key = row.form<Form_pg_constraint>();
  core::Strings columns;
  bool pads = false;
  for (AttrNumber number : columns_in(row, Anum_pg_constraint_conkey)) {
    const auto* column = attribute_of(key->conrelid, number);
    if (column->attgenerated != '\0') return;  // See define_key.
    const bool is_padded = OidIsValid(column->attcollation) && is_padded_to_compare(key->conrelid, number);
    columns.push_back(pg::identifier(NameStr(column->attname)) + (is_padded ? " bpchar_ops" : ""));
    pads |= is_padded;
  }
  if (owner.implicit || !pads) return;
  Piece piece = padded_index_for(owner, pg::name_of(key->conrelid).name + '_' + NameStr(key->conname));
  piece.definition = '(' + core::join(columns, ", ") + ')';
  pieces.push_back(std::move(piece));
}

}  // namespace

void add_constraints(const pg::OpenRelation& table, core::Pieces& pieces) {
  const Oid oid = RelationGetRelid(table.get());
  const Piece parent = relation_piece(PieceKind::table, oid);
  const Piece blank{.parent = parent.key, .schema = parent.schema, .table = parent.name};
  for (const pg::CatalogRow& row : pg::catalog_rows(ConstraintRelationId, {{Anum_pg_constraint_conrelid, oid}})) {
    const auto* constraint = row.form<Form_pg_constraint>();
    if (constraint->contype == CONSTRAINT_TRIGGER || constraint->contype == 'n') continue;  // 'n' is NOT NULL.
    Piece piece = blank;
    piece.kind = constraint->contype == CONSTRAINT_CHECK     ? PieceKind::check
                 : constraint->contype == CONSTRAINT_FOREIGN ? PieceKind::foreign_key
                                                             : PieceKind::key;
    piece.key = key_of({ConstraintRelationId, constraint->oid});
    piece.name = pg::identifier(NameStr(constraint->conname));
    piece.implicit =
        OidIsValid(constraint->conparentid) || (table->rd_rel->relispartition && constraint->coninhcount > 0);
    try {
      define_constraint(row, piece);
      if (piece.kind == PieceKind::key) pad_unique_index(constraint->conindid, piece, pieces);
      if (piece.kind == PieceKind::foreign_key) pad_foreign_key(row, piece, pieces);
      pieces.push_back(std::move(piece));
    } catch (const Untranslatable& reason) {
      if (piece.implicit) continue;
      pieces.push_back(untranslated(piece.key, core::to_string(piece.kind),
                                    piece.name + " on " + parent.qualified_name(), reason.what(),
                                    printed(pg_get_constraintdef, constraint->oid)));
    }
  }
  add_replica_identity(table, blank, pieces);
}

void add_index(Oid index, core::Pieces& pieces) {
  const auto row = pg::cached_row(INDEXRELID, index);
  if (!row || OidIsValid(PG(get_index_constraint(index)))) return;
  const auto* form = row->form<Form_pg_index>();
  if (!pg::is_table(form->indrelid) || (!form->indisvalid && PG(get_rel_relkind(index)) == RELKIND_INDEX)) return;
  Piece piece = relation_piece(PieceKind::index, index);
  piece.parent = key_of({RelationRelationId, form->indrelid});
  piece.table = pg::identifier(pg::name_of(form->indrelid).name);
  piece.is_unique = form->indisunique;
  piece.implicit = PG(get_rel_relispartition(index));
  try {
    piece.definition = define_index(*row, piece);
    pad_unique_index(index, piece, pieces);
    pieces.push_back(std::move(piece));
  } catch (const Untranslatable& reason) {
    if (!piece.implicit)
      pieces.push_back(
          untranslated(piece.key, "index", piece.qualified_name(), reason.what(), printed(pg_get_indexdef, index)));
  }
}

}  // namespace ddlrepl::translate
