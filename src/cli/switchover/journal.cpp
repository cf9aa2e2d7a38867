#include "cli/switchover/journal.hpp"

#include "cli/link.hpp"

namespace ddlrepl::cli::switchover {
namespace {

const Strings kKeys = {"new_primary",  "subscription",  "slot",     "publication",    "was_fenced",
                       "reverse_slot", "reverse_start", "finished", "reverse_options"};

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
                           .finished = values[7] == "true"};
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
                          journal.reverse_options};
  old_primary.query("UPDATE ddlrepl.fence_state SET switchover = jsonb_object($1, $2)",
                    {array_of(kKeys), array_of(values)});
}

bool is_past_return(Connection& new_primary, const SwitchoverJournal& journal) {
  return new_primary.holds(
      std::string("count(*) = 0 FROM pg_subscription WHERE subname = $1 AND subslotname IS NOT NULL AND ") +
          kOfThisDatabase,
      {journal.subscription});
}

bool is_fenced(Connection& connection) { return connection.holds("EXISTS (TABLE ddlrepl.fence_state)"); }

}  // namespace ddlrepl::cli::switchover
