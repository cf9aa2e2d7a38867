#include "subscription/reliances.hpp"

#include "catalog/function_bodies.hpp"
#include "pg/catalog_rows.hpp"
#include "pg/columns.hpp"
#include "pg/nodes.hpp"
#include "pg/relations.hpp"
#include "rows/sameness.hpp"
#include "subscription/following.hpp"
#include "subscription/generated_columns.hpp"

extern "C" {
#include "catalog/pg_collation.h"
#include "catalog/pg_language.h"
#include "catalog/pg_partitioned_table.h"
#include "nodes/nodeFuncs.h"
}

namespace ddlrepl::subscription {
namespace {

using Aspect = core::LocaleAspect;

// What a user's function does is not known, so this goes by the types that it has and the words that it uses.
bool may_work_on_text(Oid function) {
  Oid* arguments = nullptr;
  int count = 0;
  const Oid result = PG(get_func_signature(function, &arguments, &count));
  std::vector<Oid> types(arguments, arguments + count);
  types.push_back(result);
  const auto holds_text = [](Oid type) {
    return std::ranges::any_of(pg::types_within({type}), [](const pg::TypeUse& use) {
      return use.type == JSONOID || use.type == JSONBOID || PG(type_is_collatable(use.type));
    });
  };
  const auto works_on_characters = [](const catalog::FunctionBody& body) {
    return std::ranges::any_of(body.words, core::names_work_on_characters);
  };
  return std::ranges::any_of(types, holds_text) ||
         std::ranges::any_of(catalog::bodies_reached_by(function), works_on_characters);
}

void add_call(Oid function, Oid collation, std::vector<Reliance>& reliances) {
  const Oid result = PG(get_func_rettype(function));
  const std::string name = pg::str(PG(get_func_name(function)));
  if (result == TSVECTOROID || result == TSQUERYOID) reliances.push_back({DEFAULT_COLLATION_OID, Aspect::characters});
  if (function < FirstNormalObjectId) {
    if (OidIsValid(collation))
      reliances.push_back({collation, core::aspect_of_built_in(name, PG(get_collation_isdeterministic(collation)))});
    return;
  }
  for (const catalog::FunctionBody& body : catalog::bodies_reached_by(function))
    for (const std::string& zone : body.zones) reliances.push_back({.zone = zone});
  if (!OidIsValid(collation) && !may_work_on_text(function)) return;
  for (Aspect aspect : {Aspect::characters, Aspect::order})
    reliances.push_back({OidIsValid(collation) ? collation : DEFAULT_COLLATION_OID, aspect});
  // An extension may fold case by the database's locale whatever it is given, as citext does.
  if (pg::cached<Form_pg_proc>(PROCOID, function)->prolang == ClanguageId)
    reliances.push_back({DEFAULT_COLLATION_OID, Aspect::characters});
}

bool is_path_with_pattern(const Const* constant) {
  return constant != nullptr && constant->consttype == JSONPATHOID && !constant->constisnull &&
         pg::text_of(constant->constvalue, JSONPATHOID).find("like_regex") != std::string::npos;
}

void add_expression(Node* expression, std::vector<Reliance>& reliances) {
  if (rows::sameness_of(expression) == rows::Sameness::same) return;
  for (Node* node : nodes_within(expression)) {
    if (const auto* rows = AS(RowCompareExpr, node))
      for (Oid collation : pg::oids(rows->inputcollids))
        if (OidIsValid(collation)) reliances.push_back({collation, Aspect::order});
    if (const Node* zone = rows::zone_argument_of(node)) {
      const auto* name = AS(Const, zone);
      reliances.push_back({.zone = name == nullptr || name->constisnull ? "" : pg::text_of(name->constvalue)});
    }
    if (is_path_with_pattern(AS(Const, node))) reliances.push_back({DEFAULT_COLLATION_OID, Aspect::characters});
    const Oid collation = PG(exprInputCollation(node));
    if (IsA(node, MinMaxExpr) && OidIsValid(collation)) reliances.push_back({collation, Aspect::order});
    for (Oid function : functions_called_by(node)) add_call(function, collation, reliances);
  }
}

// Rows that come under the name of a partitioned table find their partition here.
std::optional<Computation> routing_in(Oid subscription, Oid table) {
  const auto is_followed = [&](Oid member) { return following(subscription, member).active(); };
  if (PG(get_rel_relkind(table)) != RELKIND_PARTITIONED_TABLE ||
      std::ranges::none_of(pg::with_ancestors(table), is_followed))
    return std::nullopt;
  Computation routing{"the partition key of table " + pg::quoted(pg::name_of(table).text()), true};
  const pg::CatalogRow key = pg::cached_row(PARTRELID, ObjectIdGetDatum(table)).value();
  if (const std::string expressions = key.text(Anum_pg_partitioned_table_partexprs); !expressions.empty())
    add_expression(static_cast<Node*>(PG(stringToNode(expressions.c_str()))), routing.reliances);
  const char strategy = key.form<Form_pg_partitioned_table>()->partstrat;
  const auto* collations =
      reinterpret_cast<const oidvector*>(DatumGetPointer(key.field(Anum_pg_partitioned_table_partcollation).value()));
  for (int i = 0; i < collations->dim1 && strategy != PARTITION_STRATEGY_LIST; i++)
    if (const Oid collation = collations->values[i]; OidIsValid(collation))
      routing.reliances.push_back({collation, strategy == PARTITION_STRATEGY_RANGE ? Aspect::order : Aspect::encoding});
  return routing;
}

}  // namespace

std::vector<Computation> computations_of(Oid subscription, Oid table) {
  std::vector<Computation> all;
  for (const GeneratedColumn& column : generated_columns_of(table))
    add_expression(column.expression, all.emplace_back(Computation{column.description}).reliances);
  if (auto routing = routing_in(subscription, table)) all.push_back(std::move(*routing));
  return all;
}

}  // namespace ddlrepl::subscription
