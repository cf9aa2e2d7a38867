#include "capture/truncation.hpp"

#include "catalog/outbox.hpp"
#include "catalog/publications.hpp"
#include "pg/catalog_rows.hpp"
#include "pg/nodes.hpp"
#include "pg/triggers.hpp"
#include "rows/sending.hpp"
#include "rows/storage.hpp"
#include "store/extension.hpp"
#include "store/own_triggers.hpp"

extern "C" {
#include "catalog/pg_inherits.h"
#include "commands/trigger.h"
}

namespace ddlrepl::capture {
namespace {

// A TRUNCATE whose BEFORE triggers have fired, and whose AFTER triggers have not.
struct Truncation {
  SubTransactionId since;
  std::set<Oid> tables{};
};

struct Pending {
  std::map<int, Truncation> truncations;  // by the depth of their triggers, since a user's trigger may run another
  std::set<Oid> tables;                   // that may lack the triggers
  bool all_tables = false;
};

Pending& pending() {
  static auto* all = new Pending;  // never destroyed: the process may exit in a transaction
  return *all;
}

bool misses_partitions(const catalog::Publication& publication) {
  return publication.captures && publication.via_root &&
         pg::cached<Form_pg_publication>(PUBLICATIONOID, publication.oid)->pubtruncate;
}

bool needs_triggers(Oid table) {
  const auto* row = pg::cached<Form_pg_class>(RELOID, table);
  return row != nullptr && row->relpersistence != RELPERSISTENCE_TEMP &&
         (row->relkind == RELKIND_PARTITIONED_TABLE || (row->relkind == RELKIND_RELATION && row->relispartition));
}

void send_truncated_partitions(const std::set<Oid>& truncated) {
  const auto publications = catalog::publications();
  if (std::ranges::none_of(*publications, misses_partitions)) return;
  PG(CommandCounterIncrement());
  core::TableUpdate update;
  core::PublicationNames audience;
  rows::Shipment shipment;
  for (Oid table : truncated) {
    if (PG(get_rel_relkind(table)) != RELKIND_RELATION) continue;
    core::PublicationNames untold;
    for (const catalog::Publication& publication : *publications)
      if (misses_partitions(publication) && publication.covers(table) &&
          !truncated.contains(catalog::published_as(publication, table)))
        untold.push_back(publication.name);
    if (untold.empty()) continue;
    core::TableChange entry = catalog::table_entry(table, *publications);
    // What a trigger has inserted since has been sent ahead of this event, and so has to be sent again.
    if (rows::has_rows(table)) {
      rows::may_resend(table, entry, *publications);
    } else {
      entry.covered_by = untold;
      entry.published_by.clear();
    }
    rows::announce_rows(table, entry, *publications);
    shipment.tables.emplace(table, "a trigger has filled it after TRUNCATE");
    core::add_all(audience, entry.covered_by);
    update.tables.push_back(std::move(entry));
  }
  if (update.tables.empty()) return;
  const std::string text = "partition " + update.tables.front().name.text() + " has been truncated";
  core::Event event = catalog::start_bookkeeping(text, std::move(update));
  event.context.publications = audience;
  catalog::send(event, *publications);
  shipment.send(event, *publications);
}

}  // namespace

void note_for_truncation(ObjectAccessType access, const ObjectAddress& object) {
  if (access == OAT_POST_ALTER && object.classId == InheritsRelationId) pending().tables.insert(object.objectId);
  if (object.classId == PublicationRelationId) note_all_for_truncation();
}

void note_all_for_truncation() { pending().all_tables = true; }

void note_for_truncation(const Node* tree) {
  const auto* statement = AS(TruncateStmt, tree);
  if (statement == nullptr || std::ranges::none_of(*catalog::publications(), misses_partitions)) return;
  for (const RangeVar* name : pg::items<RangeVar>(statement->relations))
    if (const Oid top = pg::find_relation(name);
        needs_triggers(top) && PG(pg_class_aclcheck(top, GetUserId(), ACL_TRUNCATE)) == ACLCHECK_OK)
      for (Oid member : pg::with_descendants(top)) pending().tables.insert(member);
}

void settle_truncation_triggers() {
  if (!pending().all_tables && pending().tables.empty()) return;
  const bool all = pending().all_tables;
  std::set<Oid> tables = pending().tables;
  if (!IsSubTransaction()) {  // A rollback to a savepoint may take the triggers away, and leave their tables.
    pending().all_tables = false;
    pending().tables.clear();
  }
  const pg::Scratch scratch;
  PG(CommandCounterIncrement());
  const Oid function = store::installed() ? store::trigger_function("on_truncate") : InvalidOid;
  if (!OidIsValid(function)) return;
  if (std::ranges::none_of(*catalog::publications(), misses_partitions)) {
    if (all)
      for (const FormData_pg_trigger* trigger : store::triggers_calling(function, std::nullopt))
        pg::remove_trigger(trigger->oid);
    return;
  }
  if (all)
    for (const pg::CatalogRow& row : pg::catalog_rows(InheritsRelationId, {}))
      tables.insert(row.form<Form_pg_inherits>()->inhrelid);
  for (Oid table : std::set(tables))
    if (needs_triggers(table))
      for (Oid ancestor : pg::ancestors_of(table)) tables.insert(ancestor);
  std::erase_if(tables, std::not_fn(needs_triggers));
  // Triggers fire in the order of their names, and these come before any user's.
  store::add_triggers(function,
                      {{"\1before", TRIGGER_TYPE_BEFORE | TRIGGER_TYPE_TRUNCATE},
                       {"\1after", TRIGGER_TYPE_AFTER | TRIGGER_TYPE_TRUNCATE}},
                      {tables.begin(), tables.end()});
}

void forget_truncations(SubTransactionId since) {
  std::erase_if(pending().truncations, [&](const auto& truncation) { return truncation.second.since >= since; });
  if (since <= TopSubTransactionId) pending() = {};
}

// The server fires the BEFORE triggers of all the statement's tables, then truncates them, and then fires the others.
SQL_FUNCTION(ddlrepl_on_truncate) {
  const TriggerData& trigger = pg::internal_trigger_call(fcinfo);
  if (creating_extension) return PointerGetDatum(nullptr);  // Subscribers run an extension's script themselves.
  const int depth = DatumGetInt32(PG(OidFunctionCall0(F_PG_TRIGGER_DEPTH)));
  auto& truncations = pending().truncations;
  if (TRIGGER_FIRED_BEFORE(trigger.tg_event)) {
    Truncation& truncation = truncations.try_emplace(depth, Truncation{GetCurrentSubTransactionId()}).first->second;
    truncation.tables.insert(RelationGetRelid(trigger.tg_relation));
  } else if (const auto truncation = truncations.extract(depth)) {
    send_truncated_partitions(truncation.mapped().tables);
  }
  return PointerGetDatum(nullptr);
}

}  // namespace ddlrepl::capture
