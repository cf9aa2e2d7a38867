// Tables, their columns and their partitions.

#include "babelfish/translate/objects.hpp"
#include "babelfish/translate/translator.hpp"
#include "pg/columns.hpp"
#include "pg/sql.hpp"

extern "C" {
#include "catalog/partition.h"
#include "utils/partcache.h"
}

namespace ddlrepl::translate {
namespace {

// The subscriber could not hold the right rows without this. A TDS client is shown no hint, so the message has it too.
[[noreturn]] void refuse(const std::string& what, const std::string& reason, const std::string& hint) {
  pg::fail({.sqlstate = ERRCODE_FEATURE_NOT_SUPPORTED,
            .text = "ddlrepl cannot translate " + what + ": " + reason + ".  " + hint,
            .hint = hint});
}

std::string default_tree(const pg::OpenRelation& table, AttrNumber column) {
  const TupleConstr* rules = table->rd_att->constr;
  for (int i = 0; rules != nullptr && i < rules->num_defval; i++)
    if (rules->defval[i].adnum == column) return rules->defval[i].adbin;
  return "";
}

Oid identity_sequence(Oid table, AttrNumber column) {
  for (Oid sequence : pg::oids(PG(getOwnedSequences(table)))) {
    Oid owner = InvalidOid;
    int32 number = 0;
    if (PG(sequenceIsOwned(sequence, DEPENDENCY_INTERNAL, &owner, &number)) && number == column) return sequence;
  }
  return InvalidOid;
}

std::string alias_name(Oid alias) {
  const auto* row = pg::cached<Form_pg_type>(TYPEOID, alias);
  return pg::qualified({pg::schema_name(row->typnamespace), NameStr(row->typname)});
}

Type type_of_column(const pg::OpenRelation& table, const FormData_pg_attribute& attribute) {
  Type type = type_of(attribute.atttypid, attribute.atttypmod);
  // A SMALLDATETIME has room for fractions of a second, so that its trigger rounds the value that was written. Older
  // copies have whole seconds, and PostgreSQL cannot change that in a partition key or a domain.
  if (type.family == Family::smalldatetime && is_partition_key(attribute.attrelid, NameStr(attribute.attname)))
    type.has_whole_seconds = true;
  // ISNULL claims the length of its first argument, and Babelfish stores a longer second one all the same.
  if (type.family != Family::varchar || attribute.attgenerated == '\0') return type;
  const bool may_be_longer = default_tree(table, attribute.attnum).find("{COALESCEEXPR") != std::string::npos;
  return may_be_longer ? type_of(type.base) : type;
}

// PostgreSQL stores no DEFAULT NULL, unless the column's type has a length or is a domain.
bool is_unstored_default(Node* value, const Type& type) {
  const auto* constant = AS(Const, PG(strip_implicit_coercions(value)));
  return constant != nullptr && constant->constisnull && !OidIsValid(type.alias) &&
         type.sql().find('(') == std::string::npos;
}

void add_column(const pg::OpenRelation& table, const FormData_pg_attribute& attribute, const Piece& parent,
                core::Pieces& pieces) {
  const Oid oid = RelationGetRelid(table.get());
  const Type type = type_of_column(table, attribute);
  Piece piece{.kind = PieceKind::column,
              .key = parent.key + '/' + std::to_string(attribute.attnum),
              .parent = parent.key,
              .schema = parent.schema,
              .table = parent.name,
              .name = pg::identifier(NameStr(attribute.attname)),
              .implicit = table->rd_rel->relispartition,
              .not_null = attribute.attnotnull};
  core::ColumnForm& column = piece.column;
  column.type = OidIsValid(type.alias) && attribute.attidentity == '\0' ? alias_name(type.alias) : type.sql();
  column.capacity = type.capacity();
  if (type.is_string()) column.collation = Support(piece.support).collation(attribute.attcollation);
  if (piece.implicit) return pieces.push_back(std::move(piece));

  const std::string identity = piece.qualified_table() + '.' + piece.name;
  if (type.family == Family::opaque)
    pieces.push_back(
        untranslated(piece.key, "column", identity, "the subscriber holds its values as text", type.name()));
  if (attribute.attgenerated == '\0') add_column_rules(piece, type, pieces);
  if (const Oid sequence = attribute.attidentity == '\0' ? InvalidOid : identity_sequence(oid, attribute.attnum)) {
    column.identity = attribute.attidentity == ATTRIBUTE_IDENTITY_ALWAYS ? "ALWAYS" : "BY DEFAULT";
    column.sequence = "SEQUENCE NAME " + pg::qualified(pg::name_of(sequence)) + ' ' + sequence_options(sequence);
  }
  if (const std::string tree = default_tree(table, attribute.attnum); !tree.empty() && !type.is_rowversion) {
    const bool is_computed = attribute.attgenerated != '\0';
    try {
      if (is_computed || !is_unstored_default(read_tree(tree), type))
        (is_computed ? column.generated : column.default_value) =
            Translator(piece.support, oid).stored_value(read_tree(tree));
    } catch (const Untranslatable& reason) {
      if (is_computed)
        refuse("computed column " + identity, reason.what(), "Use a plain column that a trigger fills, or a view.");
      pieces.push_back(
          untranslated(piece.key, "default", identity, reason.what(),
                       pg::text_of(pg::call(F_PG_GET_EXPR_PG_NODE_TREE_OID, {pg::to_text(tree), oid}).value())));
    }
  }
  pieces.push_back(std::move(piece));
}

std::string partition_key(const pg::OpenRelation& table, Piece& piece) {
  const PartitionKeyData* key = PG(RelationGetPartitionKey(table.get()));
  if (key->strategy == PARTITION_STRATEGY_HASH) give_up("partitioning by hash");
  core::Strings columns;
  for (int i = 0; i < key->partnatts; i++) {
    if (key->partattrs[i] == 0) give_up("partitioning by an expression");
    if (type_of(key->parttypid[i]).family == Family::opaque) give_up("partitioning by a column of this type");
    columns.push_back(pg::identifier(PG(get_attname(RelationGetRelid(table.get()), key->partattrs[i], false))) +
                      Translator(piece.support).collate(key->partcollation[i]));
  }
  return (key->strategy == PARTITION_STRATEGY_LIST ? "PARTITION BY LIST (" : "PARTITION BY RANGE (") +
         core::join(columns, ", ") + ')';
}

std::string bound_values(const List* values) {
  core::Strings texts;
  for (Node* node : pg::items<Node>(values)) {
    const auto* edge = AS(PartitionRangeDatum, node);
    const auto* value = AS(Const, edge == nullptr ? node : edge->value);
    texts.push_back(value != nullptr ? constant(value->constvalue, value->constisnull, type_of(value->consttype)).sql
                    : edge->kind == PARTITION_RANGE_DATUM_MINVALUE ? "MINVALUE"
                                                                   : "MAXVALUE");
  }
  return '(' + core::join(texts, ", ") + ')';
}

void describe_partition(Oid table, Piece& piece) {
  const std::vector<Oid> ancestors = pg::ancestors_of(table);
  if (ancestors.empty()) return;  // It is being detached.
  piece.rank = static_cast<std::int32_t>(ancestors.size());
  piece.partition_of = pg::qualified(pg::name_of(ancestors.front()));
  const pg::CatalogRow row = pg::cached_row(RELOID, table).value();
  const auto* bound = AS(PartitionBoundSpec, read_tree(row.text(Anum_pg_class_relpartbound)));
  if (bound->is_default)
    piece.bound = "DEFAULT";
  else if (bound->strategy == PARTITION_STRATEGY_LIST)
    piece.bound = "FOR VALUES IN " + bound_values(bound->listdatums);
  else
    piece.bound = "FOR VALUES FROM " + bound_values(bound->lowerdatums) + " TO " + bound_values(bound->upperdatums);
}

}  // namespace

bool is_partition_key(Oid table, const char* column) {
  std::vector<Oid> tables = pg::ancestors_of(table);
  tables.push_back(table);
  return std::ranges::any_of(tables, [&](Oid member) {
    const pg::OpenRelation open(member, AccessShareLock);
    const int position = PG(get_attnum(member, column)) - FirstLowInvalidHeapAttributeNumber;
    return PG(has_partition_attrs(open.get(), bms_make_singleton(position), nullptr));
  });
}

void add_table(Oid table, core::Pieces& pieces) {
  PG(LockRelationOid(table, AccessShareLock));
  if (!pg::is_table(table)) return;
  const pg::OpenRelation open(table, NoLock);
  Piece piece = relation_piece(PieceKind::table, table);
  try {
    if (open->rd_rel->relkind == RELKIND_PARTITIONED_TABLE) piece.definition = partition_key(open, piece);
  } catch (const Untranslatable& reason) {
    refuse("table " + piece.qualified_name(), reason.what(), "Partition it by the ranges of a column.");
  }
  if (open->rd_rel->relispartition)
    describe_partition(table, piece);
  else if (PG(has_superclass(table)))
    pieces.push_back(untranslated(piece.key, "inheritance", piece.qualified_name(),
                                  "the subscriber has the table without its parents", ""));
  pieces.push_back(piece);
  for (const FormData_pg_attribute& attribute : pg::columns_of(open)) add_column(open, attribute, piece, pieces);
  add_constraints(open, pieces);
  add_surroundings(open, pieces);
}

}  // namespace ddlrepl::translate
