#include "cli/switchover/journal.hpp"

#include "cli/follow/state.hpp"
#include "cli/link.hpp"

namespace ddlrepl::cli::switchover {
namespace {

const Strings kKeys = {"new_primary",   "subscription",   "slot",         "publication",     "was_fenced",
                       "reverse_slot",  "reverse_start",  "finished",     "reverse_options", "consumers",
                       "last_position", "unpublished_at", "all_databases"};

// Each consumer is a run of six elements in an array.
std::string as_array(const std::vector<check::Consumer>& consumers) {
  Strings fields;
  for (const check::Consumer& one : consumers)
    fields.insert(fields.end(), {one.slot, one.plugin, one.application, one.user, one.two_phase ? "t" : "f",
                                 one.failover ? "t" : "f"});
  return array_of(fields);
}

std::vector<check::Consumer> consumers_in(Connection& connection, const std::string& array) {
  constexpr std::size_t kFields = 6;
  const Strings fields = connection.column("SELECT unnest(nullif($1, '')::text[])", {array});
  std::vector<check::Consumer> consumers;
  for (std::size_t i = 0; i + kFields <= fields.size(); i += kFields) {
    consumers.push_back({.slot = fields[i],
                         .plugin = fields[i + 1],
                         .application = fields[i + 2],
                         .user = fields[i + 3],
                         .two_phase = fields[i + 4] == "t",
                         .failover = fields[i + 5] == "t"});
  }
  return consumers;
}

}  // namespace

std::optional<SwitchoverJournal> read_journal(Connection& old_primary) {
  old_primary.query("BEGIN; LOCK ddlrepl.fence_state IN SHARE MODE; COMMIT");
  const Strings values = old_primary.column(R"(
    SELECT switchover ->> key FROM ddlrepl.fence_state, unnest($1::text[]) WITH ORDINALITY keys (key, place)
    WHERE switchover IS NOT NULL ORDER BY place)",
                                            {array_of(kKeys)});
  if (values.empty()) return std::nullopt;
  return SwitchoverJournal{.new_primary = values[0],
                           .subscription = values[1],
                           .slot = values[2],
                           .publication = values[3],
                           .was_fenced = values[4] == "true",
                           .reverse_slot = values[5],
                           .reverse_start = values[6],
                           .reverse_options = values[8],
                           .finished = values[7] == "true",
                           .with_all_databases = values[12] == "true",
                           .consumers = consumers_in(old_primary, values[9]),
                           .last_position = values[10],
                           .unpublished_at = values[11]};
}

void write_journal(Connection& old_primary, const SwitchoverJournal& journal) {
  const Strings values = {journal.new_primary,
                          journal.subscription,
                          journal.slot,
                          journal.publication,
                          journal.was_fenced ? "true" : "false",
                          journal.reverse_slot,
                          journal.reverse_start,
                          journal.finished ? "true" : "false",
                          journal.reverse_options,
                          as_array(journal.consumers),
                          journal.last_position,
                          journal.unpublished_at,
                          journal.with_all_databases ? "true" : "false"};
  old_primary.query("UPDATE ddlrepl.fence_state SET switchover = jsonb_object($1, $2)",
                    {array_of(kKeys), array_of(values)});
}

bool is_past_return(Connection& new_primary, const SwitchoverJournal& journal) {
  if (follow::has_followers(new_primary))
    return new_primary.holds("phase = 'finished' FROM ddlrepl.followers WHERE name = $1", {journal.subscription});
  return new_primary.holds(
      std::string("count(*) = 0 FROM pg_subscription WHERE subname = $1 AND subslotname IS NOT NULL AND ") +
          kOfThisDatabase,
      {journal.subscription});
}

bool is_fenced(Connection& connection) {
  return !follow::has_followers(connection) && connection.holds("EXISTS (TABLE ddlrepl.fence_state)");
}

}  // namespace ddlrepl::cli::switchover
