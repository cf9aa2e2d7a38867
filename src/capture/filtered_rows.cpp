#include "capture/filtered_rows.hpp"

#include "catalog/publications.hpp"
#include "pg/catalog_rows.hpp"
#include "pg/compat.hpp"
#include "pg/triggers.hpp"
#include "store/extension.hpp"
#include "store/own_triggers.hpp"

extern "C" {
#include "access/heaptoast.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_publication_rel.h"
#include "commands/trigger.h"
#include "utils/datum.h"
}

namespace ddlrepl::capture {
namespace {

// Triggers fire in the order of their names, and a user's may change the key.
constexpr const char* kTriggerName = "\x7f\x7f";

struct Noted {
  std::set<Oid> tables;
  std::set<Oid> new_listings;  // rows of pg_publication_rel, which cannot be read until their command has ended
  bool all = false;
};

Noted& noted() {
  static auto* all = new Noted;  // never destroyed: the process may exit in a transaction
  return *all;
}

void add_listed_table(Oid listing, std::set<Oid>& tables) {
  if (const auto row = pg::row_of({PublicationRelRelationId, listing, 0}))
    tables.insert(row->form<Form_pg_publication_rel>()->prrelid);
}

bool needs_trigger(Oid table, const catalog::Publications& publications) {
  const auto* row = pg::cached<Form_pg_class>(RELOID, table);
  if (row == nullptr || row->relkind != RELKIND_RELATION || !OidIsValid(row->reltoastrelid) ||
      store::is_own_schema(row->relnamespace))
    return false;
  return std::ranges::any_of(publications, [&](const catalog::Publication& publication) {
    return publication.is_partial() && publication.updates && publication.covers(table) &&
           !catalog::listing_for(publication, table).filtered_columns.empty();
  });
}

std::set<Oid> tables_to_look_at(const Noted& since, Oid function) {
  std::set<Oid> tops = since.tables;
  for (Oid listing : since.new_listings) add_listed_table(listing, tops);
  if (since.all) {
    for (const pg::CatalogRow& row : pg::catalog_rows(PublicationRelRelationId, {}))
      tops.insert(row.form<Form_pg_publication_rel>()->prrelid);
    for (const FormData_pg_trigger* trigger : store::triggers_calling(function, std::nullopt))
      tops.insert(trigger->tgrelid);
  }
  std::set<Oid> tables;
  for (Oid top : tops)
    if (pg::is_table(top)) std::ranges::copy(pg::with_descendants(top), std::inserter(tables, tables.end()));
  return tables;
}

bool changes_key(const TriggerData& trigger) {
  const TupleDesc columns = RelationGetDescr(trigger.tg_relation);
  const Bitmapset* key = PG(RelationGetIndexAttrBitmap(trigger.tg_relation, INDEX_ATTR_BITMAP_IDENTITY_KEY));
  for (int member = -1; (member = bms_next_member(key, member)) >= 0;) {
    const int number = member + FirstLowInvalidHeapAttributeNumber;
    const auto* column = TupleDescAttr(columns, number - 1);
    const pg::Field before = pg::field_of(trigger.tg_trigtuple, columns, number);
    const pg::Field after = pg::field_of(trigger.tg_newtuple, columns, number);
    if (!before || !after || !PG(datum_image_eq(*before, *after, column->attbyval, column->attlen))) return true;
  }
  return false;
}

}  // namespace

void note_for_filters(ObjectAccessType access, const ObjectAddress& object) {
  if (pg::compat::kMajor < 15 || (access != OAT_POST_CREATE && access != OAT_POST_ALTER && access != OAT_DROP)) return;
  if (object.classId == PublicationRelationId) note_all_for_filters();
  if (object.classId == PublicationRelRelationId && access == OAT_DROP)
    add_listed_table(object.objectId, noted().tables);
  if (access == OAT_DROP) return;
  if (object.classId == PublicationRelRelationId) noted().new_listings.insert(object.objectId);
  if (object.classId == RelationRelationId || object.classId == InheritsRelationId)
    noted().tables.insert(object.objectId);
}

void note_all_for_filters() { noted().all = true; }

void settle_filter_triggers() {
  const Noted since = std::exchange(noted(), {});
  if ((!since.all && since.tables.empty() && since.new_listings.empty()) || !store::installed()) return;
  const pg::Scratch scratch;
  PG(CommandCounterIncrement());
  const auto publications = catalog::publications();
  if (!since.all && !catalog::has_partial_scope(*publications)) return;
  const Oid function = store::trigger_function("keep_large_values");
  if (!OidIsValid(function)) return;
  std::vector<Oid> filtered;
  for (Oid table : tables_to_look_at(since, function)) {
    if (needs_trigger(table, *publications))
      filtered.push_back(table);
    else
      for (const FormData_pg_trigger* trigger : store::triggers_calling(function, table))
        pg::remove_trigger(trigger->oid);
  }
  store::add_triggers(function, {{kTriggerName, TRIGGER_TYPE_BEFORE | TRIGGER_TYPE_ROW | TRIGGER_TYPE_UPDATE}},
                      filtered);
}

void forget_noted_filters() { noted() = {}; }

SQL_FUNCTION(ddlrepl_keep_large_values) {
  const TriggerData& trigger = pg::internal_trigger_call(fcinfo);
  if (!HeapTupleHasExternal(trigger.tg_newtuple) || !changes_key(trigger)) return PointerGetDatum(trigger.tg_newtuple);
  return PointerGetDatum(PG(toast_flatten_tuple(trigger.tg_newtuple, RelationGetDescr(trigger.tg_relation))));
}

}  // namespace ddlrepl::capture
