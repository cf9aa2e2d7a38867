#include "rows/refusals.hpp"

#include "catalog/publications.hpp"
#include "pg/catalog_rows.hpp"
#include "pg/columns.hpp"
#include "pg/compat.hpp"
#include "pg/nodes.hpp"
#include "pg/sql.hpp"

extern "C" {
#include "rewrite/rewriteHandler.h"
#include "utils/partcache.h"
}

namespace ddlrepl::rows {
namespace {

bool publishes_generated_column(const catalog::Publication& publication, Oid table, const std::string& column) {
  if (!publication.captures || !publication.covers(table)) return false;
  const core::Strings listed = catalog::listing_for(publication, table).columns;
  return listed.empty() ? pg::compat::publishes_generated_columns(publication.oid) : core::contains(listed, column);
}

pg::Message published_generated_column(const catalog::Publication& publication, Oid table, const std::string& column) {
  return {.sqlstate = ERRCODE_FEATURE_NOT_SUPPORTED,
          .text = "cannot replicate generated column " + pg::quoted(column) + " of table " +
                  pg::quoted(pg::name_of(table).text()) + " through publication " + pg::quoted(publication.name),
          .hint =
              "Set publish_generated_columns = none for the publication, and keep the column out of its column "
              "lists.  Subscribers then compute the column themselves.",
          .detail = "A subscriber rejects the rows if it is sent values for a column that is generated there too."};
}

std::optional<pg::Message> hashed_oids(Oid table) {
  if (PG(get_rel_relkind(table)) != RELKIND_PARTITIONED_TABLE) return std::nullopt;
  const pg::OpenRelation open(table, AccessShareLock);
  const PartitionKeyData* key = PG(RelationGetPartitionKey(open.get()));
  for (int i = 0; key->strategy == PARTITION_STRATEGY_HASH && i < key->partnatts; i++) {
    if (key->partsupfunc[i].fn_oid >= FirstNormalObjectId) continue;  // The user's own function may hash the name.
    for (const pg::TypeUse& use : pg::types_within({key->parttypid[i]}))
      if (PG(type_is_enum(use.type)) || pg::names_an_object(use.type))
        return pg::Message{.sqlstate = ERRCODE_FEATURE_NOT_SUPPORTED,
                           .text = "cannot replicate table " + pg::quoted(pg::name_of(table).text()) +
                                   ", which is partitioned by the hash of type " + PG(format_type_be(use.type)),
                           .hint = "Partition it by list, or by the hash of another column.",
                           .detail = "The hash is that of an OID, so a row belongs in another partition on each node."};
  }
  return std::nullopt;
}

// These two are plain server code.
bool is_like_regclass(Oid type) { return pg::names_an_object(getBaseType(type)); }

// A truth value does not show the OIDs that were compared for it.
bool uses_oid(Node* node, void* comparison) {
  if (node == nullptr) return false;
  if (const auto* column = AS(Var, node)) return column->varattno == TableOidAttributeNumber;
  if (IsA(node, OpExpr) || IsA(node, ScalarArrayOpExpr) || IsA(node, DistinctExpr))
    if (exprType(node) == BOOLOID) comparison = node;
  if (const auto* call = AS(FuncExpr, node))
    if (call->funcid == F_HASHENUM || call->funcid == F_HASHENUMEXTENDED ||
        (call->funcid == F_INT8_OID && is_like_regclass(exprType(static_cast<Node*>(linitial(call->args))))))
      return true;
  if (const auto* cast = AS(RelabelType, node))
    if (comparison == nullptr && !is_like_regclass(cast->resulttype) &&
        is_like_regclass(exprType(reinterpret_cast<Node*>(cast->arg))))
      return true;
  return pg::compat::walk(node, uses_oid, comparison);
}

}  // namespace

std::vector<GeneratedColumn> new_generated_columns(const catalog::Effects& effects) {
  std::vector<GeneratedColumn> columns;
  for (const ObjectAddress& object : effects.created) {
    const auto number = static_cast<AttrNumber>(object.objectSubId);
    if (object.classId != AttrDefaultRelationId ||
        PG(get_attgenerated(object.objectId, number)) != ATTRIBUTE_GENERATED_STORED ||
        PG(get_rel_persistence(object.objectId)) != RELPERSISTENCE_PERMANENT)
      continue;
    const pg::OpenRelation table(object.objectId, NoLock);
    columns.push_back({object.objectId, PG(get_attname(object.objectId, number, false)),
                       PG(build_column_default(table.get(), number))});
  }
  return columns;
}

void refuse_generated_oids(const catalog::Effects& effects) {
  for (const GeneratedColumn& column : new_generated_columns(effects))
    if (PG(uses_oid(column.expression, nullptr)))
      pg::fail({.sqlstate = ERRCODE_FEATURE_NOT_SUPPORTED,
                .text = "cannot replicate a generated column that uses tableoid or another OID",
                .hint = "Fill a plain column from a trigger instead.",
                .detail = "Subscribers compute generated columns themselves, and objects have other OIDs there."});
}

void refuse_published_generated_columns(const catalog::Effects& effects, const catalog::Publications& publications) {
  if (pg::compat::kMajor < 18) return;
  for (const GeneratedColumn& column : new_generated_columns(effects))
    for (const catalog::Publication& publication : publications)
      if (publishes_generated_column(publication, column.table, column.name))
        pg::fail(published_generated_column(publication, column.table, column.name));
}

void refuse_hashed_oids(Oid table) {
  if (const auto fault = hashed_oids(table)) pg::fail(*fault);
}

void warn_of_unfit_table(const catalog::Publication& publication, Oid table) {
  if (!publication.covers(table)) return;
  if (const auto fault = hashed_oids(table)) pg::report(WARNING, *fault);
  if (pg::compat::kMajor < 18) return;
  for (const pg::CatalogRow& row : pg::column_rows(table))
    if (const auto* column = row.form<Form_pg_attribute>();
        column->attgenerated == ATTRIBUTE_GENERATED_STORED &&
        publishes_generated_column(publication, table, NameStr(column->attname)))
      pg::report(WARNING, published_generated_column(publication, table, NameStr(column->attname)));
}

void warn_of_unfit_tables(const catalog::Publication& publication) {
  std::string candidates = "SELECT partrelid FROM pg_partitioned_table WHERE partstrat = 'h'";
  if (pg::compat::kMajor >= 18) candidates += " UNION SELECT attrelid FROM pg_attribute WHERE attgenerated = 's'";
  for (const std::string& oid : pg::query_column(candidates)) warn_of_unfit_table(publication, pg::to_oid(oid));
}

void refuse_temporary_types(Oid table) {
  for (const ObjectAddress& dependency : catalog::dependencies_of(pg::relation_address(table)))
    if (const Oid schema = catalog::schema_of(dependency); OidIsValid(schema) && PG(isAnyTempNamespace(schema)))
      pg::fail({.sqlstate = ERRCODE_FEATURE_NOT_SUPPORTED,
                .text = "cannot replicate table " + pg::quoted(pg::name_of(table).text()) +
                        ", which depends on temporary " + pg::str(PG(getObjectDescription(&dependency, true))),
                .hint = "Cast the column to a permanent type, or select the fields of a row one by one.",
                .detail = "The column would be dropped when the session ends, and no statement tells subscribers."});
}

}  // namespace ddlrepl::rows
