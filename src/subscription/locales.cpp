#include "subscription/locales.hpp"

#include "core/locale_sample.hpp"
#include "dialect/dialect.hpp"
#include "pg/catalog_rows.hpp"
#include "pg/nodes.hpp"
#include "pg/relations.hpp"
#include "rows/sameness.hpp"
#include "store/extension.hpp"
#include "subscription/gaps.hpp"
#include "subscription/generated_columns.hpp"
#include "subscription/notes.hpp"

extern "C" {
#include "catalog/pg_collation.h"
#include "nodes/nodeFuncs.h"
}

namespace ddlrepl::subscription {
namespace {

using Aspect = core::LocaleAspect;
using Reliances = std::set<std::pair<Oid, Aspect>>;

// These two are plain server code.
bool collect_function(Oid function, void* functions) {
  *static_cast<List**>(functions) = lappend_oid(*static_cast<List**>(functions), function);
  return false;
}

bool collect_node(Node* node, void* nodes) {
  if (node == nullptr) return false;
  if (!IsA(node, List)) *static_cast<List**>(nodes) = lappend(*static_cast<List**>(nodes), node);
  return pg::compat::walk(node, collect_node, nodes);
}

void add_call(Oid function, Oid collation, Reliances& reliances) {
  const Oid result = PG(get_func_rettype(function));
  const std::string name = pg::str(PG(get_func_name(function)));
  if (result == TSVECTOROID || result == TSQUERYOID) reliances.emplace(DEFAULT_COLLATION_OID, Aspect::characters);
  if (function >= FirstNormalObjectId) {
    if (!OidIsValid(collation) && !PG(type_is_collatable(result))) return;
    for (Aspect aspect : {Aspect::characters, Aspect::order})
      reliances.emplace(OidIsValid(collation) ? collation : DEFAULT_COLLATION_OID, aspect);
  } else if (OidIsValid(collation)) {
    reliances.emplace(collation, core::aspect_of_built_in(name, PG(get_collation_isdeterministic(collation))));
  }
}

Reliances reliances_of(Node* expression) {
  Reliances reliances;
  if (rows::sameness_of(expression) == rows::Sameness::same) return reliances;
  List* nodes = NIL;
  PG(collect_node(expression, &nodes));
  for (Node* node : pg::items<Node>(nodes)) {
    if (const auto* rows = AS(RowCompareExpr, node))
      for (Oid collation : pg::oids(rows->inputcollids))
        if (OidIsValid(collation)) reliances.emplace(collation, Aspect::order);
    const Oid collation = PG(exprInputCollation(node));
    if (IsA(node, MinMaxExpr) && OidIsValid(collation)) reliances.emplace(collation, Aspect::order);
    List* functions = NIL;
    PG(check_functions_in_node(node, collect_function, &functions));
    for (Oid function : pg::oids(functions)) add_call(function, collation, reliances);
  }
  return reliances;
}

// A collation that the publisher no longer has is about to go here too.
bool works_alike(Oid oid, Aspect aspect, const Publisher& publisher) {
  const auto* collation = pg::cached<Form_pg_collation>(COLLOID, oid);
  const std::string name = pg::qualified({pg::schema_name(collation->collnamespace), NameStr(collation->collname)});
  if (publisher.query("SELECT to_regcollation(" + pg::literal(name) + ")::text", 1).at(0).at(0).empty()) return true;
  const std::string sql = core::locale_sample_query(name, aspect, collation->collisdeterministic);
  return publisher.query(sql, 1) == pg::query(sql);
}

// Compares each collation once, in each aspect that these tables rely on, and notes those that work alike.
// `on_difference` is told whether that one has worked alike before.
void compare_locales(Oid subscription, const std::vector<Oid>& tables, const LazyPublisher& publisher,
                     const std::function<void(const GeneratedColumn&, Oid collation, bool was_alike)>& on_difference) {
  if (dialect::current().computes_columns_alike()) return;
  Reliances compared;
  for (Oid table : tables) {
    for (const GeneratedColumn& column : generated_columns_of(table)) {
      for (const auto& reliance : reliances_of(column.expression)) {
        if (!compared.insert(reliance).second) continue;
        const Note wanted{reliance.first, static_cast<uint32>(reliance.second)};
        std::vector<Note> known = notes_of(subscription, NoteKind::alike_locale);
        std::erase_if(known,
                      [&](const Note& note) { return note.object != wanted.object || note.number != wanted.number; });
        if (works_alike(reliance.first, reliance.second, publisher())) {
          if (known.empty()) add_note(subscription, NoteKind::alike_locale, wanted);
          continue;
        }
        for (const Note& note : known) remove_note(note);
        on_difference(column, reliance.first, !known.empty());
      }
    }
  }
}

std::string name_of_collation(Oid collation) {
  return "collation " + pg::quoted(pg::str(PG(get_collation_name(collation))));
}

}  // namespace

std::optional<pg::Message> find_other_locale(Oid subscription, const std::vector<Oid>& tables,
                                             const LazyPublisher& publisher) {
  std::vector<Oid> members;
  for (Oid table : tables) std::ranges::copy(pg::with_descendants(table), std::back_inserter(members));
  std::optional<pg::Message> fault;
  compare_locales(subscription, members, publisher, [&](const GeneratedColumn& column, Oid collation, bool) {
    if (fault) return;
    fault = {.sqlstate = ERRCODE_COLLATION_MISMATCH,
             .text = "this subscriber would compute other values than the publisher for " + column.description,
             .hint =
                 "Give this database the publisher's locale and encoding, or have the column name a collation "
                 "that both nodes have.",
             .detail = "The column is generated, and " + name_of_collation(collation) + " works differently here."};
  });
  return fault;
}

void look_at_locales(const Subscription& subscription, const Publisher& publisher) {
  if (!store::is_current()) return;
  std::set<Oid> tables;
  for (const pg::CatalogRow& row : pg::catalog_rows(AttrDefaultRelationId, {}))
    if (const auto* column = row.form<Form_pg_attrdef>(); PG(get_attgenerated(column->adrelid, column->adnum)) != '\0')
      tables.insert(column->adrelid);
  std::erase_if(tables, [&](Oid table) {
    return std::ranges::none_of(pg::with_ancestors(table),
                                [&](Oid member) { return following(subscription.oid, member).active(); });
  });
  const auto ask = [&]() -> const Publisher& { return publisher; };
  compare_locales(
      subscription.oid, {tables.begin(), tables.end()}, ask,
      [&](const GeneratedColumn& column, Oid collation, bool was_alike) {
        if (was_alike)
          record_gap(
              subscription,
              column.description + " may have other values than on the publisher, because " +
                  name_of_collation(collation) + " no longer works alike on both nodes",
              "Give both nodes the same version of the locale, and run ddlrepl mend --from PUBLISHER --to SUBSCRIBER.");
      });
}

}  // namespace ddlrepl::subscription
