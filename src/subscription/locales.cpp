#include "subscription/locales.hpp"

#include "dialect/dialect.hpp"
#include "pg/catalog_rows.hpp"
#include "pg/relations.hpp"
#include "store/extension.hpp"
#include "subscription/gaps.hpp"
#include "subscription/generated_columns.hpp"
#include "subscription/notes.hpp"
#include "subscription/reliances.hpp"

extern "C" {
#include "catalog/pg_collation.h"
#include "catalog/pg_partitioned_table.h"
#include "common/hashfn.h"
}

namespace ddlrepl::subscription {
namespace {

Note note_for(const Reliance& reliance) {
  if (OidIsValid(reliance.collation)) return {reliance.collation, static_cast<uint32>(reliance.aspect)};
  const std::string& zone = reliance.zone;
  return {InvalidOid, hash_bytes(reinterpret_cast<const unsigned char*>(zone.data()), static_cast<int>(zone.size()))};
}

std::string name_of(const Reliance& reliance) {
  if (!OidIsValid(reliance.collation))
    return reliance.zone.empty() ? core::kAnyZone : "time zone " + pg::quoted(reliance.zone);
  return "collation " + pg::quoted(pg::str(PG(get_collation_name(reliance.collation))));
}

// A collation that the publisher no longer has is about to go here too.
bool works_alike(const Reliance& reliance, const Publisher& publisher) {
  const auto answer_alike = [&](const std::string& sql, int columns = 1) {
    return core::samples_agree(publisher.query(sql, columns), pg::query(sql));
  };
  if (!OidIsValid(reliance.collation))
    return reliance.zone.empty() ? answer_alike(core::all_zones_sample_query(), 2)
                                 : answer_alike(core::zone_sample_query(pg::literal(reliance.zone)));
  const auto* collation = pg::cached<Form_pg_collation>(COLLOID, reliance.collation);
  const std::string name = pg::qualified({pg::schema_name(collation->collnamespace), NameStr(collation->collname)});
  if (publisher.query("SELECT to_regcollation(" + pg::literal(name) + ")::text", 1).at(0).at(0).empty()) return true;
  return answer_alike(core::locale_sample_query(name, reliance.aspect, collation->collisdeterministic));
}

// Compares once all that these tables rely on, and notes what works alike. `on_difference` is told whether the one that
// does not has worked alike before.
void compare_locales(Oid subscription, const std::vector<Oid>& tables, const LazyPublisher& publisher,
                     const std::function<void(const Computation&, const Reliance&, bool was_alike)>& on_difference) {
  if (dialect::current().computes_columns_alike()) return;
  std::vector<Reliance> compared;
  for (Oid table : tables) {
    for (const Computation& computation : computations_of(subscription, table)) {
      for (const Reliance& reliance : computation.reliances) {
        if (std::ranges::count(compared, reliance) > 0) continue;
        compared.push_back(reliance);
        const Note wanted = note_for(reliance);
        std::vector<Note> known = notes_of(subscription, NoteKind::alike_locale);
        std::erase_if(known,
                      [&](const Note& note) { return note.object != wanted.object || note.number != wanted.number; });
        if (works_alike(reliance, publisher())) {
          if (known.empty()) add_note(subscription, NoteKind::alike_locale, wanted);
          continue;
        }
        for (const Note& note : known) remove_note(note);
        on_difference(computation, reliance, !known.empty());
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
  compare_locales(subscription, members, publisher, [&](const Computation& computed, const Reliance& unlike, bool) {
    if (fault) return;
    fault = {.sqlstate = ERRCODE_COLLATION_MISMATCH,
             .text = "this subscriber would compute other values than the publisher for " + computed.description,
             .hint = OidIsValid(unlike.collation) ? core::kCureForLocale : core::kCureForZone,
             .detail = (computed.is_partition_key ? "Rows find their partitions here, and "
                                                  : "The column is generated, and ") +
                       name_of(unlike) + " works differently here."};
  });
  return fault;
}

void look_at_locales(const Subscription& subscription, const Publisher& publisher) {
  if (!store::is_current()) return;
  std::set<Oid> tables = tables_with_generated_columns();
  for (const pg::CatalogRow& row : pg::catalog_rows(PartitionedRelationId, {}))
    tables.insert(row.form<Form_pg_partitioned_table>()->partrelid);
  std::erase_if(tables, [&](Oid table) {
    return std::ranges::none_of(pg::with_ancestors(table),
                                [&](Oid member) { return following(subscription.oid, member).active(); });
  });
  const auto ask = [&]() -> const Publisher& { return publisher; };
  compare_locales(
      subscription.oid, {tables.begin(), tables.end()}, ask,
      [&](const Computation& computed, const Reliance& unlike, bool was_alike) {
        if (was_alike)
          record_gap(subscription,
                     computed.description + " may have other values than on the publisher, because " + name_of(unlike) +
                         " no longer works alike on both nodes",
                     "Give both nodes the same version of it, and run ddlrepl mend --from PUBLISHER --to SUBSCRIBER.");
      });
}

}  // namespace ddlrepl::subscription
