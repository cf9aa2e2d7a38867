#include "capture/truncation.hpp"

#include "catalog/outbox.hpp"
#include "catalog/publications.hpp"
#include "pg/nodes.hpp"
#include "rows/sending.hpp"
#include "rows/storage.hpp"

extern "C" {
#include "catalog/heap.h"
}

namespace ddlrepl::capture {
namespace {

bool misses_partitions(const catalog::Publication& publication) {
  return publication.captures && publication.via_root &&
         pg::cached<Form_pg_publication>(PUBLICATIONOID, publication.oid)->pubtruncate;
}

// The server finds them in the same way. They are all locked by now.
std::set<Oid> truncated_by(const TruncateStmt* statement) {
  std::set<Oid> tables;
  for (const RangeVar* name : pg::items<RangeVar>(statement->relations))
    if (const Oid top = pg::find_relation(name))
      for (Oid member : name->inh ? pg::with_descendants(top) : std::vector{top}) tables.insert(member);
  for (std::size_t known = 0; statement->behavior == DROP_CASCADE && known < tables.size();) {
    known = tables.size();
    List* list = NIL;
    for (Oid table : tables) list = PG(lappend_oid(list, table));
    for (Oid table : pg::oids(PG(heap_truncate_find_FKs(list)))) tables.insert(table);
  }
  return tables;
}

}  // namespace

void send_truncated_partitions(const Node* tree) {
  const auto* statement = AS(TruncateStmt, tree);
  if (statement == nullptr || creating_extension) return;  // Subscribers run an extension's script themselves.
  const auto publications = catalog::publications();
  if (std::ranges::none_of(*publications, misses_partitions)) return;
  PG(CommandCounterIncrement());
  const std::set<Oid> truncated = truncated_by(statement);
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

}  // namespace ddlrepl::capture
