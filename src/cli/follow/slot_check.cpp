#include "cli/follow/slot_check.hpp"

#include "core/slot_token.hpp"

namespace ddlrepl::cli::follow {

std::string token_of_slot(Connection& publisher, const std::string& slot) {
  return publisher.value("SELECT ddlrepl.slot_token($1)", {slot});
}

// The row is read as JSON because the view's columns differ between versions.
std::optional<Problem> find_gap(Connection& publisher, Connection& subscriber, Follower& follower) {
  const auto gap = [&](const std::string& reason) {
    return Problem{
        .text = "rows and DDL may be missing, because replication slot " + in_quotes(follower.slot) + ' ' + reason,
        .hint =
            "Follow the publisher anew, into an empty database.  If the slot exists and you know that "
            "nothing is missing, run SELECT ddlrepl.clear_gap(" +
            quoted_string(follower.name) + ")."};
  };
  const std::vector<ResultRow> found = publisher.query(R"(
    SELECT wal_status = 'lost' OR j ->> 'invalidation_reason' IS NOT NULL, confirmed_flush_lsn, j ->> 'synced',
           pg_current_wal_insert_lsn(), ddlrepl.origin()
    FROM pg_replication_slots s, to_jsonb(s) j WHERE database = current_database() AND slot_name = $1)",
                                                       {follower.slot});
  if (found.empty()) return gap("is gone");
  const ResultRow& slot = found.front();
  if (slot[0] == "t") return gap("has been invalidated");
  const std::string token = token_of_slot(publisher, follower.slot);
  if (follower.position == 0) follower.position = lsn_in(slot[1]);
  // A follower knows how far it has confirmed, so it can tell by itself whether an advance has passed anything.
  if (!follower.slot_token.empty() && token != follower.slot_token && slot[2] != "true" &&
      !token.starts_with(core::kAdvancedToken))
    return gap("was lost, and has been made again");
  if (lsn_in(slot[3]) < follower.position) return gap("is on a publisher that has lost WAL which was applied here");
  if (lsn_in(slot[1]) > follower.position)
    return gap("has been advanced, or this database has lost what was applied to it");
  subscriber.query(
      "UPDATE ddlrepl.followers SET slot_token = $2, origin = $3, position = $4 WHERE id = $1 AND (slot_token, origin) "
      "<> ($2, $3)",
      {follower.id, token, slot[4], to_text(follower.position)});
  return std::nullopt;
}

}  // namespace ddlrepl::cli::follow
