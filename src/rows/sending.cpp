#include "rows/sending.hpp"

#include "catalog/outbox.hpp"
#include "core/projection.hpp"
#include "pg/columns.hpp"
#include "pg/compat.hpp"
#include "pg/locks.hpp"
#include "pg/nodes.hpp"
#include "rows/chunks.hpp"
#include "rows/settings.hpp"
#include "rows/storage.hpp"
#include "rows/views.hpp"

extern "C" {
#include "catalog/pg_subscription_rel.h"
}

namespace ddlrepl::rows {
namespace {

bool is_written_by_subscription(Oid table) {
  const std::vector<Oid> line = pg::with_ancestors(table);
  const pg::OpenRelation catalog(SubscriptionRelRelationId, AccessShareLock);
  return std::ranges::any_of(line, [&](Oid member) {
    return pg::Scan(catalog, SubscriptionRelSrrelidSrsubidIndexId,
                    {{Anum_pg_subscription_rel_srrelid, F_OIDEQ, ObjectIdGetDatum(member)}}, nullptr)
               .next() != nullptr;
  });
}

}  // namespace

bool may_resend(Oid table, const core::TableChange& entry, const catalog::Publications& publications) {
  bool is_needed = false;
  for (const catalog::Publication& publication : publications) {
    if (!publication.captures || !core::contains(entry.covered_by, publication.name)) continue;
    is_needed = true;
    // A table that is only now joining has no rows on the subscriber to lose.
    if (publication.deletes || entry.join != core::Join::unchanged) continue;
    if (std::ranges::none_of(pg::with_descendants(table), has_rows)) return false;
    pg::fail(
        {.sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
         .text = "cannot send the rows of table " + pg::quoted(entry.name.text()) + " again through publication " +
                 pg::quoted(publication.name),
         .hint = "Add the column without a default and fill it with UPDATE, or make the publication publish deletes.",
         .detail = "The publication leaves out deletes, so its subscribers may hold rows that would be lost."});
  }
  return is_needed;
}

bool is_safe_to_resend(Oid table, const catalog::Publications& publications) {
  const auto is_safe = [&](const catalog::Publication& publication) {
    return !publication.captures || !publication.covers(table) || (publication.inserts && publication.deletes);
  };
  return std::ranges::all_of(publications, is_safe) && !is_written_by_subscription(table);
}

void lock_entering_partitions(const RangeVar* table, const std::string& new_schema,
                              const catalog::Publications& publications) {
  pg::acquire_together([&] {
    std::vector<pg::Lock> locks;
    const Oid top = pg::find_relation(table);
    const auto* relation = pg::cached<Form_pg_class>(RELOID, top);
    if (relation == nullptr || relation->relkind != RELKIND_PARTITIONED_TABLE ||
        !PG(has_privs_of_role(GetUserId(), relation->relowner)))
      return locks;
    const auto gains_it = [&](const catalog::Publication& publication) {
      return publication.captures && !publication.covers(top) && publication.in_scope({pg::find_schema(new_schema)});
    };
    if (std::ranges::any_of(publications, gains_it))
      for (Oid member : pg::with_descendants(top))
        locks.push_back(pg::relation_lock(member, member == top ? AccessExclusiveLock : ShareRowExclusiveLock));
    return locks;
  });
}

void announce_rows(Oid table, core::TableChange& entry, const catalog::Publications& publications) {
  entry.resent = true;
  entry.columns = pg::column_names(table);
  for (const catalog::Publication& publication : publications)
    if (core::contains(entry.covered_by, publication.name))
      if (core::Strings listed = catalog::listing_for(publication, table).columns; !listed.empty())
        entry.column_lists[publication.name] = std::move(listed);
}

void announce_rows_again(Oid table, const core::TableChange& received, core::TableChange& entry,
                         const catalog::Publications& publications) {
  announce_rows(table, entry, publications);
  entry.changed_columns = received.changed_columns;
  entry.may_compute = received.may_compute;
  entry.row_count = received.row_count;
}

void Shipment::check_size() const {
  if (!has_resend_limit()) return;
  if (OidIsValid(view)) check_resend_limit(stored_bytes(view), view, "it has been filled");
  int64 bytes = 0;
  for (const auto& table : tables) bytes += stored_bytes(table.first);
  if (!tables.empty()) check_resend_limit(bytes, tables.begin()->first, tables.begin()->second);
}

void Shipment::send(const core::Event& announcement, const catalog::Publications& publications) const {
  if (tables.empty() && checksums.empty() && !OidIsValid(view)) return;
  // Only those who have been told to empty a table may get its rows.
  const core::PublicationNames audience = core::audience_of(announcement);
  core::PublicationNames receivers;
  for (const catalog::Publication& publication : publications)
    if (publication.captures && core::contains(audience, publication.name)) receivers.push_back(publication.name);
  for (const auto& [table, reason] : tables) {
    const uint64 count = send_table_rows(table, receivers, publications);
    if (count > 0)
      pg::report(NOTICE, {.sqlstate = ERRCODE_SUCCESSFUL_COMPLETION,
                          .text = "sending " + std::to_string(count) + (count == 1 ? " row" : " rows") + " of table " +
                                  pg::quoted(pg::name_of(table).text()) + " to subscribers, because " + reason});
  }
  if (OidIsValid(view)) send_view_rows(view, audience);
  core::Event end = catalog::start_bookkeeping("end of the rows of event " + std::to_string(announcement.id),
                                               core::RowsEnd{checksums});
  end.context.publications = audience;
  catalog::send(end, publications);
}

}  // namespace ddlrepl::rows
