#include "cli/follow/table_copy.hpp"

#include <algorithm>

#include "cli/follow/relaxations.hpp"
#include "cli/clone/rows.hpp"
#include "cli/scope.hpp"

namespace ddlrepl::cli::follow {
namespace {

constexpr const char* kEventSummary = "SELECT ddlrepl.event_summary()";

void copy_rows(Connection& snapshot, const PublishedTable& there, Session& target, const LocalTable& here) {
  const std::string columns = snapshot.identifiers(there.columns);
  const long long rows = snapshot.copy(
      "COPY (SELECT " + columns + " FROM ONLY " + there.name + there.where() + ") TO STDOUT", target.direct(),
      "COPY " + here.name + (columns.empty() ? "" : " (" + columns + ")") + " FROM STDIN", [](std::size_t) {});
  print_message("info", "copied " + counted(rows, "row") + " of table " + here.name);
}

}  // namespace

bool has_uncopied_tables(Workplace& place) {
  return !place.target
              .ask("SELECT FROM ddlrepl.followed_tables WHERE follower = $1 AND state = 'uncopied' LIMIT 1",
                   {place.follower.id})
              .empty();
}

// The server ends the holder's session by itself if the follower is held up.
TableCopy::TableCopy(const Endpoint& publisher, int lock_timeout)
    : hold_(publisher.with_lock_timeout(lock_timeout).connect()) {
  hold_.query("SET idle_in_transaction_session_timeout = '" + std::to_string(lock_timeout + 5) +
              "s'; BEGIN; SELECT ddlrepl.hold_ddl()");
  Connection sender = publisher.with_lock_timeout(lock_timeout).connect({{"replication", "database"}});
  const ResultRow slot = sender
                             .query("CREATE_REPLICATION_SLOT ddlrepl_copy_" + std::to_string(sender.backend_pid()) +
                                    " TEMPORARY LOGICAL pgoutput EXPORT_SNAPSHOT")
                             .at(0);
  position_ = lsn_in(slot.at(1));
  snapshot_.emplace(clone::join_snapshot(publisher, slot.at(2), lock_timeout));
}

void TableCopy::run(Workplace& place) {
  Connection& snapshot = snapshot_.value();
  const auto has_changed = [&] { return snapshot.query(kEventSummary) != place.publisher.query(kEventSummary); };
  if (has_changed()) return;
  std::vector<std::pair<PublishedTable, LocalTable>> tables;
  Strings oids;
  for (const PublishedTable& there : read_scope(snapshot, place.follower.publications).tables) {
    const SqlWords name(there.name);
    const std::optional<LocalTable> here = find_table(place, place.names.object({name.name(0), name.name(2)}));
    if (!here || here->rows != Rows::uncopied) continue;
    // LOCK would refuse a role that may read only some columns.
    snapshot.query("SELECT FROM ONLY " + there.name + " LIMIT 0");
    tables.emplace_back(there, *here);
    oids.push_back(there.oid);
  }
  // A table that has been truncated or rewritten since the snapshot looks empty in it.
  if (has_changed() ||
      snapshot.holds("count(*) > 0 FROM pg_class WHERE oid = ANY ($1) AND relfilenode <> pg_relation_filenode(oid)",
                     {array_of(oids)}))
    return;
  { const Connection released = std::move(hold_); }

  for (const auto& [there, here] : tables) {
    Relaxations meanwhile(place.target);
    meanwhile.open(here.oid);
    meanwhile.silence_triggers(here.oid);
    meanwhile.set_aside_checks(here.oid);
    empty_tables(place.target, {here.oid});
    copy_rows(snapshot, there, place.target, here);
    meanwhile.restore();
  }
  place.target.tell("UPDATE ddlrepl.followed_tables SET state = 'following' WHERE follower = $1 AND state = 'uncopied'",
                    {place.follower.id});
}

}  // namespace ddlrepl::cli::follow
