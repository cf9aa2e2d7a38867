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
#include "common/hashfn.h"
#include "nodes/nodeFuncs.h"
}

namespace ddlrepl::subscription {
namespace {

using Aspect = core::LocaleAspect;

// A collation in one of its aspects, or a time zone.
struct Reliance {
  Oid collation = InvalidOid;
  Aspect aspect = Aspect::encoding;
  std::string zone{};

  bool operator==(const Reliance&) const = default;

  Note note() const {
    if (OidIsValid(collation)) return {collation, static_cast<uint32>(aspect)};
    return {InvalidOid, hash_bytes(reinterpret_cast<const unsigned char*>(zone.data()), static_cast<int>(zone.size()))};
  }

  std::string name() const {
    if (!OidIsValid(collation)) return "time zone " + pg::quoted(zone);
    return "collation " + pg::quoted(pg::str(PG(get_collation_name(collation))));
  }
};

void add_call(Oid function, Oid collation, std::vector<Reliance>& reliances) {
  const Oid result = PG(get_func_rettype(function));
  const std::string name = pg::str(PG(get_func_name(function)));
  if (result == TSVECTOROID || result == TSQUERYOID) reliances.push_back({DEFAULT_COLLATION_OID, Aspect::characters});
  if (function >= FirstNormalObjectId) {
    if (!OidIsValid(collation) && !PG(type_is_collatable(result))) return;
    for (Aspect aspect : {Aspect::characters, Aspect::order})
      reliances.push_back({OidIsValid(collation) ? collation : DEFAULT_COLLATION_OID, aspect});
  } else if (OidIsValid(collation)) {
    reliances.push_back({collation, core::aspect_of_built_in(name, PG(get_collation_isdeterministic(collation)))});
  }
}

std::vector<Reliance> reliances_of(const GeneratedColumn& column) {
  std::vector<Reliance> reliances;
  if (rows::sameness_of(column.expression) == rows::Sameness::same) return reliances;
  for (Node* node : column.nodes()) {
    if (const auto* rows = AS(RowCompareExpr, node))
      for (Oid collation : pg::oids(rows->inputcollids))
        if (OidIsValid(collation)) reliances.push_back({collation, Aspect::order});
    if (const auto* zone = AS(Const, rows::zone_argument_of(node)); zone != nullptr && !zone->constisnull)
      reliances.push_back({.zone = pg::text_of(zone->constvalue)});
    const Oid collation = PG(exprInputCollation(node));
    if (IsA(node, MinMaxExpr) && OidIsValid(collation)) reliances.push_back({collation, Aspect::order});
    for (Oid function : functions_called_by(node)) add_call(function, collation, reliances);
  }
  return reliances;
}

// A collation that the publisher no longer has is about to go here too.
bool works_alike(const Reliance& reliance, const Publisher& publisher) {
  const auto answer_alike = [&](const std::string& sql) { return publisher.query(sql, 1) == pg::query(sql); };
  if (!OidIsValid(reliance.collation)) return answer_alike(core::zone_sample_query(pg::literal(reliance.zone)));
  const auto* collation = pg::cached<Form_pg_collation>(COLLOID, reliance.collation);
  const std::string name = pg::qualified({pg::schema_name(collation->collnamespace), NameStr(collation->collname)});
  if (publisher.query("SELECT to_regcollation(" + pg::literal(name) + ")::text", 1).at(0).at(0).empty()) return true;
  return answer_alike(core::locale_sample_query(name, reliance.aspect, collation->collisdeterministic));
}

// Compares once all that these tables rely on, and notes what works alike. `on_difference` is told whether the one that
// does not has worked alike before.
void compare_locales(
    Oid subscription, const std::vector<Oid>& tables, const LazyPublisher& publisher,
    const std::function<void(const GeneratedColumn&, const Reliance&, bool was_alike)>& on_difference) {
  if (dialect::current().computes_columns_alike()) return;
  std::vector<Reliance> compared;
  for (Oid table : tables) {
    for (const GeneratedColumn& column : generated_columns_of(table)) {
      for (const Reliance& reliance : reliances_of(column)) {
        if (std::ranges::count(compared, reliance) > 0) continue;
        compared.push_back(reliance);
        const Note wanted = reliance.note();
        std::vector<Note> known = notes_of(subscription, NoteKind::alike_locale);
        std::erase_if(known,
                      [&](const Note& note) { return note.object != wanted.object || note.number != wanted.number; });
        if (works_alike(reliance, publisher())) {
          if (known.empty()) add_note(subscription, NoteKind::alike_locale, wanted);
          continue;
        }
        for (const Note& note : known) remove_note(note);
        on_difference(column, reliance, !known.empty());
      }
    }
  }
}

}  // namespace

std::optional<pg::Message> find_other_locale(Oid subscription, const std::vector<Oid>& tables,
                                             const LazyPublisher& publisher) {
  std::vector<Oid> members;
  for (Oid table : tables) std::ranges::copy(pg::with_descendants(table), std::back_inserter(members));
  std::optional<pg::Message> fault;
  compare_locales(subscription, members, publisher, [&](const GeneratedColumn& column, const Reliance& unlike, bool) {
    if (fault) return;
    fault = {.sqlstate = ERRCODE_COLLATION_MISMATCH,
             .text = "this subscriber would compute other values than the publisher for " + column.description,
             .hint = OidIsValid(unlike.collation) ? core::kCureForLocale : core::kCureForZone,
             .detail = "The column is generated, and " + unlike.name() + " works differently here."};
  });
  return fault;
}

void look_at_locales(const Subscription& subscription, const Publisher& publisher) {
  if (!store::is_current()) return;
  std::set<Oid> tables = tables_with_generated_columns();
  std::erase_if(tables, [&](Oid table) {
    return std::ranges::none_of(pg::with_ancestors(table),
                                [&](Oid member) { return following(subscription.oid, member).active(); });
  });
  const auto ask = [&]() -> const Publisher& { return publisher; };
  compare_locales(
      subscription.oid, {tables.begin(), tables.end()}, ask,
      [&](const GeneratedColumn& column, const Reliance& unlike, bool was_alike) {
        if (was_alike)
          record_gap(subscription,
                     column.description + " may have other values than on the publisher, because " + unlike.name() +
                         " no longer works alike on both nodes",
                     "Give both nodes the same version of it, and run ddlrepl mend --from PUBLISHER --to SUBSCRIBER.");
      });
}

}  // namespace ddlrepl::subscription
