#include "capture/taking_over.hpp"

#include "capture/configuration.hpp"
#include "capture/preload.hpp"
#include "capture/table_changes.hpp"
#include "catalog/identity.hpp"
#include "catalog/listings.hpp"
#include "catalog/outbox.hpp"
#include "pg/compat.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"
#include "rows/refusals.hpp"

namespace ddlrepl::capture {
namespace {

bool takes_over_at_commit = false;

// Any event makes their subscribers connect again; see subscription/old_senders.hpp.
bool may_have_lossy_senders(const catalog::Publication& publication) {
  return pg::compat::kMajor < 15 && publication.via_root && !is_shared_preloaded() &&
         !pg::query("SELECT FROM pg_replication_slots WHERE active AND database = current_database()").empty();
}

}  // namespace

void take_over_tables(const std::string& publication_name) {
  const auto publications = catalog::publications();
  const catalog::Publication publication = find_publication(publication_name).value();
  rows::warn_of_unfit_tables(publication);
  TableChanges tables(*publications);
  for (const core::Strings& row :
       pg::query("SELECT oid, NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary "
                 "AND indimmediate AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid "
                 "AND attnum = ANY (indkey) AND attgenerated <> '')) FROM pg_class c WHERE relkind IN ('r', 'p') "
                 "AND relpersistence = 'p' AND oid >= 16384 "
                 "AND relnamespace <> 'ddlrepl'::regnamespace ORDER BY relispartition, oid")) {
    const Oid table = pg::to_oid(row[0]);
    catalog::adopt(publication, table);
    if ((row[1] == "t" && publication.covers(table)) || catalog::sends_key_without_partition_key(table, *publications))
      tables.reconcile_identity(table);
  }
  core::Event event = catalog::start_bookkeeping("replica identity of tables without a key",
                                                 core::TableUpdate{.tables = tables.take()});
  if (!event.context.tables().empty())
    pg::report(NOTICE, {.sqlstate = ERRCODE_SUCCESSFUL_COMPLETION,
                        .text = "tables without a key (" + std::to_string(event.context.tables().size()) +
                                ") now have a replica identity, so that they accept UPDATE and DELETE"});
  else if (!may_have_lossy_senders(publication))
    return;
  event.context.publications = {publication_name};
  catalog::send(event, *publications);
}

void take_over_tables_at_commit() { takes_over_at_commit = true; }

// Version 1.1 has left partitions with keys that do not do under their root's name.
void settle_taking_over() {
  if (!std::exchange(takes_over_at_commit, false)) return;
  PG(CommandCounterIncrement());
  const pg::FreshSnapshot snapshot;
  const auto publications = catalog::publications();
  for (const catalog::Publication& publication : *publications)
    if (publication.captures && publication.via_root) take_over_tables(publication.name);
}

void forget_taking_over() { takes_over_at_commit = false; }

}  // namespace ddlrepl::capture
