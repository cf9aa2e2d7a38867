#include "babelfish/translate/objects.hpp"

#include "babelfish/translate/routines/source.hpp"
#include "babelfish/translate/routines/translations.hpp"
#include "babelfish/translate/support.hpp"
#include "babelfish/translate/types.hpp"
#include "catalog/objects.hpp"
#include "pg/sql.hpp"

extern "C" {
#include "catalog/pg_default_acl.h"
#include "catalog/pg_policy.h"
#include "catalog/pg_rewrite.h"
#include "catalog/pg_sequence.h"
#include "common/hashfn.h"
}

namespace ddlrepl::translate {
namespace {

constexpr const char* kAllUnits = R"(
  SELECT tableoid, oid FROM pg_namespace
  UNION ALL SELECT tableoid, oid FROM pg_class WHERE oid >= 16384 AND relnamespace <> 'sys'::regnamespace
  UNION ALL SELECT tableoid, oid FROM pg_type WHERE oid >= 16384 AND typnamespace <> 'sys'::regnamespace AND typelem = 0
  UNION ALL SELECT tableoid, oid FROM pg_proc WHERE oid >= 16384 AND pronamespace <> 'sys'::regnamespace
  UNION ALL SELECT tableoid, oid FROM pg_default_acl
  UNION ALL SELECT 'pg_authid'::regclass::oid, oid FROM pg_roles WHERE oid >= 16384)";

constexpr const char* kDomainRules = R"(
  SELECT concat_ws(' ', 'DEFAULT ' || pg_get_expr(typdefaultbin, 0),
    (SELECT string_agg(pg_get_constraintdef(oid), ' ') FROM pg_constraint WHERE contypid = t.oid AND contype = 'c'))
  FROM pg_type t WHERE oid = $1::oid)";

bool is_index(char kind) { return kind == RELKIND_INDEX || kind == RELKIND_PARTITIONED_INDEX; }

core::Piece schema_piece(const Unit& unit) {
  core::Piece piece{.kind = PieceKind::schema, .key = key_of(unit), .name = pg::identifier(pg::schema_name(unit.oid))};
  Support(piece.support).add_for_ported_queries();
  return piece;
}

void add_sequence(Oid sequence, core::Pieces& pieces) {
  core::Piece piece = relation_piece(PieceKind::sequence, sequence);
  Oid table = InvalidOid;
  int32 column = 0;
  piece.implicit = PG(sequenceIsOwned(sequence, DEPENDENCY_INTERNAL, &table, &column));
  piece.definition = sequence_options(sequence);
  if (!piece.implicit)
    piece.definition += " AS " + type_of(pg::cached<Form_pg_sequence>(SEQRELID, sequence)->seqtypid).sql();
  // ALTER SEQUENCE ... RESTART shows only in the sequence's new file.
  piece.version = piece.definition + ' ' + std::to_string(pg::cached<Form_pg_class>(RELOID, sequence)->relfilenode);
  pieces.push_back(std::move(piece));
  if (!pieces.back().implicit) add_relation_grants(sequence, true, pieces);
}

void add_relation(Oid oid, core::Pieces& pieces) {
  const auto* relation = pg::cached<Form_pg_class>(RELOID, oid);
  if (relation == nullptr || OidIsValid(relation->relrewrite) || !is_translated_schema(relation->relnamespace)) return;
  const char kind = relation->relkind;
  if (kind == RELKIND_RELATION || kind == RELKIND_PARTITIONED_TABLE)
    add_table(oid, pieces);
  else if (is_index(kind))
    add_index(oid, pieces);
  else if (kind == RELKIND_SEQUENCE)
    add_sequence(oid, pieces);
  else if (kind == RELKIND_VIEW)
    add_view(oid, pieces);
  else if (kind != RELKIND_COMPOSITE_TYPE)
    add_listed_object({RelationRelationId, oid}, pieces);
}

void add_type(const Unit& unit, core::Pieces& pieces) {
  const auto* row = pg::cached<Form_pg_type>(TYPEOID, unit.oid);
  if (row == nullptr || !is_translated_schema(row->typnamespace) || !catalog::place_of({unit.catalog, unit.oid, 0}))
    return;
  if (row->typtype != TYPTYPE_DOMAIN) return add_listed_object(unit, pieces);
  core::Piece piece{.kind = PieceKind::domain,
                    .key = key_of(unit),
                    .schema = pg::identifier(pg::schema_name(row->typnamespace)),
                    .name = pg::identifier(NameStr(row->typname)),
                    .not_null = row->typnotnull};
  const Type type = type_of(unit.oid);
  piece.column.type = type.sql();
  if (type.is_string()) piece.column.collation = Support(piece.support).collation(row->typcollation);
  pieces.push_back(piece);
  // T-SQL's alias types have neither, but a domain that a PostgreSQL client has made may.
  const std::string rules = pg::query_column(kDomainRules, {std::to_string(unit.oid)}).at(0);
  if (!rules.empty())
    pieces.push_back(untranslated(piece.key, "domain constraint", piece.qualified_name(),
                                  "a domain's default and checks have no translation", rules));
}

}  // namespace

std::string key_of(const Unit& unit) { return std::to_string(unit.catalog) + '/' + std::to_string(unit.oid); }

std::string digest(const std::string& text) {
  return std::to_string(
      hash_bytes_extended(reinterpret_cast<const unsigned char*>(text.data()), static_cast<int>(text.size()), 0));
}

core::Piece relation_piece(PieceKind kind, Oid relation) {
  const core::QualifiedName name = pg::name_of(relation);
  return {.kind = kind,
          .key = key_of({RelationRelationId, relation}),
          .schema = pg::identifier(name.schema),
          .name = pg::identifier(name.name)};
}

core::Piece untranslated(const std::string& key, const std::string& kind, const std::string& identity,
                         const std::string& reason, const std::string& source) {
  return {.kind = PieceKind::untranslated,
          .key = kind + ' ' + key,
          .name = identity,
          .object_kind = kind,
          .reason = reason,
          .source = source};
}

Node* read_tree(const std::string& tree) { return static_cast<Node*>(PG(stringToNode(tree.c_str()))); }

std::string sequence_options(Oid sequence) {
  const auto* options = pg::cached<Form_pg_sequence>(SEQRELID, sequence);
  return "INCREMENT BY " + std::to_string(options->seqincrement) + " MINVALUE " + std::to_string(options->seqmin) +
         " MAXVALUE " + std::to_string(options->seqmax) + " START WITH " + std::to_string(options->seqstart) +
         " CACHE " + std::to_string(options->seqcache) + (options->seqcycle ? " CYCLE" : " NO CYCLE");
}

std::optional<Unit> unit_of(const ObjectAddress& object) {
  switch (object.classId) {
    case RelationRelationId: {
      const Oid key = is_index(PG(get_rel_relkind(object.objectId))) ? PG(get_index_constraint(object.objectId)) : 0;
      return OidIsValid(key) ? unit_of({ConstraintRelationId, key, 0}) : Unit{object.classId, object.objectId};
    }
    case AttrDefaultRelationId:  // A new default is reported by its table and column.
      return Unit{RelationRelationId,
                  object.objectSubId != 0 ? object.objectId : catalog::column_of_default(object.objectId).objectId};
    case ConstraintRelationId: {
      const auto* constraint = pg::cached<Form_pg_constraint>(CONSTROID, object.objectId);
      if (constraint == nullptr) return std::nullopt;
      return OidIsValid(constraint->conrelid) ? Unit{RelationRelationId, constraint->conrelid}
                                              : Unit{TypeRelationId, constraint->contypid};
    }
    case TriggerRelationId:
    case PolicyRelationId:
    case RewriteRelationId: {
      const auto place = catalog::place_of(object);
      return place ? std::optional(Unit{RelationRelationId, place->table}) : std::nullopt;
    }
    case NamespaceRelationId:
    case TypeRelationId:
    case ProcedureRelationId:
    case DefaultAclRelationId:
    case AuthIdRelationId:
      return Unit{object.classId, object.objectId};
    default:
      return std::nullopt;
  }
}

std::set<Unit> all_units() {
  std::set<Unit> units;
  for (const core::Strings& row : pg::query(kAllUnits)) units.insert({pg::to_oid(row[0]), pg::to_oid(row[1])});
  return units;
}

core::Pieces pieces_of(const Unit& unit, routines::Translations& translations) {
  core::Pieces pieces;
  if (unit.oid < FirstNormalObjectId) return pieces;
  if (unit.catalog == ProcedureRelationId && !is_users_routine(unit.oid)) return pieces;
  if (unit.catalog == ProcedureRelationId && routines::is_tsql(unit.oid)) return translations.pieces_of(unit.oid);
  if (unit.catalog == RelationRelationId)
    add_relation(unit.oid, pieces);
  else if (unit.catalog == TypeRelationId)
    add_type(unit, pieces);
  else if (unit.catalog == AuthIdRelationId)
    add_principal(unit, pieces);
  else if (unit.catalog != NamespaceRelationId)
    add_listed_object(unit, pieces);
  else if (is_translated_schema(unit.oid))
    pieces.push_back(schema_piece(unit));
  return pieces;
}

}  // namespace ddlrepl::translate
