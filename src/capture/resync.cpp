// ddlrepl.resync: sends a table's rows again, in order with all other changes.

#include "capture/table_changes.hpp"
#include "catalog/outbox.hpp"
#include "pg/locks.hpp"
#include "pg/relations.hpp"
#include "store/extension.hpp"

namespace ddlrepl::capture {
namespace {

[[noreturn]] void refuse(Oid table, const std::string& why, const std::string& hint) {
  pg::fail({.sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
            .text = "cannot send the rows of table " + pg::quoted(pg::name_of(table).text()) + " again",
            .hint = hint,
            .detail = why});
}

void check_relation(Oid table) {
  if (PG(get_rel_relkind(table)) == '\0')
    pg::fail({.sqlstate = ERRCODE_UNDEFINED_TABLE,
              .text = "relation with OID " + std::to_string(table) + " does not exist",
              .hint = "Pass the name of a published table."});
  if (!pg::is_table(table))
    pg::fail({.sqlstate = ERRCODE_WRONG_OBJECT_TYPE,
              .text = pg::quoted(pg::name_of(table).text()) + " is not a table",
              .hint = "Refresh a materialized view, and call ddlrepl.sync_sequences for sequences."});
  if (table < FirstNormalObjectId || store::is_own_schema(PG(get_rel_namespace(table))))
    refuse(table, "Each node has its own rows in this table.", "Pass the name of a published table.");
}

void check_publications(Oid table, const catalog::Publications& publications) {
  for (const catalog::Publication& publication : publications) {
    if (!publication.captures || !publication.covers(table)) continue;
    const std::string name = "Publication " + pg::quoted(publication.name);
    if (!publication.has_bridge())
      refuse(table, name + " lacks ddlrepl.ddl_events, in which the rows travel.",
             "Call ddlrepl.publish for it again.");
    if (!publication.inserts || !publication.deletes)
      refuse(table, name + " leaves out inserts or deletes, so its subscribers may hold rows that would be lost.",
             "Make the publication publish both.");
  }
}

}  // namespace

SQL_FUNCTION(ddlrepl_resync) {
  store::require_superuser("resync");
  PG(PreventCommandIfReadOnly("ddlrepl.resync()"));
  if (PG_ARGISNULL(0))
    pg::fail({.sqlstate = ERRCODE_NULL_VALUE_NOT_ALLOWED,
              .text = "the table is null",
              .hint = "Pass the name of a published table."});
  const Oid table = PG_GETARG_OID(0);
  std::vector<Oid> family;
  pg::acquire_together([&] {
    check_relation(table);  // It may have been dropped while this waited.
    const bool is_partitioned = PG(get_rel_relkind(table)) == RELKIND_PARTITIONED_TABLE;
    family = is_partitioned ? pg::with_descendants(table) : std::vector{table};
    std::vector<pg::Lock> locks;
    locks.reserve(family.size());
    for (Oid member : family) locks.push_back(pg::relation_lock(member, ShareRowExclusiveLock));
    return locks;
  });

  const auto publications = catalog::publications();
  TableChanges tables(*publications);
  core::PublicationNames audience;
  for (Oid member : family) {
    check_publications(member, *publications);
    for (const catalog::Publication& publication : *publications)
      if (publication.captures && publication.covers(member)) core::add_all(audience, {publication.name});
    tables.resend(member, "ddlrepl.resync was called");
  }
  if (audience.empty())
    refuse(table, "No publication that was passed to ddlrepl.publish carries its rows.",
           "Call this on the publisher, for a logged table that is in a publication.");
  core::Event event = catalog::start_bookkeeping("all rows of table " + pg::name_of(table).text(),
                                                 core::TableUpdate{.tables = tables.take()});
  event.context.publications = audience;
  catalog::send(event, *publications);
  tables.send_rows(event);
  PG_RETURN_VOID();
}

}  // namespace ddlrepl::capture
